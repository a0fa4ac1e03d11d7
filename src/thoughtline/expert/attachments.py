"""The files and images that go with a review, and why the others do not."""

from pathlib import Path

from thoughtline.core.session import Session
from thoughtline.core.values import clip
from thoughtline.expert import gathering, images
from thoughtline.expert.files import Skipped, read_text
from thoughtline.expert.limits import MAX_ALL_IMAGES_BYTES, MAX_FILES, MAX_IMAGES
from thoughtline.expert.request import Picture
from thoughtline.expert.sections import Rank, Section


def files_of(session: Session, root: Path | None, omitted: list[str]) -> list[Section]:
    sections: list[Section] = []
    if root is None:
        return sections
    for path in gathering.relevant_files(session):
        name = f"file {clip(path, images.NAME_WIDTH)!r}"
        try:
            if len(sections) == MAX_FILES:
                raise Skipped(f"over the limit of {MAX_FILES} files")
            sections.append(Section(name, read_text(root, path), Rank.FILE))
        except Skipped as reason:
            omitted.append(f"{name}: {reason}")
    return sections


def pictures_of(session: Session, root: Path | None, omitted: list[str]) -> tuple[Picture, ...]:
    pictures: list[Picture] = []
    for source in gathering.image_sources(session):
        try:
            if len(pictures) == MAX_IMAGES:
                raise Skipped(f"over the limit of {MAX_IMAGES} images")
            picture = images.load(root, source)
            if sum(len(each.data) for each in (*pictures, picture)) > MAX_ALL_IMAGES_BYTES:
                raise Skipped(f"over {MAX_ALL_IMAGES_BYTES:,} bytes with the other images")
            pictures.append(picture)
        except Skipped as reason:
            omitted.append(f"image {images.name_of(source)!r}: {reason}")
    return tuple(pictures)
