"""A session to plain data to bytes, and back."""

from thoughtline.serializers.files import load, save
from thoughtline.serializers.formats import (
    JsonLinesSerializer,
    JsonSerializer,
    Serializer,
    YamlSerializer,
)
from thoughtline.serializers.plain import from_data, to_data

__all__ = [
    "JsonLinesSerializer",
    "JsonSerializer",
    "Serializer",
    "YamlSerializer",
    "from_data",
    "load",
    "save",
    "to_data",
]
