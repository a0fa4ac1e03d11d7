"""The files and images that go with a review, and why the others do not.

A model names them, so only plain files inside the operator's root are read.
"""

import codecs
import os
import re
import stat
import zlib
from base64 import b64decode, b64encode
from pathlib import Path, PurePath

from thoughtline.core.notes import File, Image
from thoughtline.core.session import Session
from thoughtline.core.values import clip
from thoughtline.expert.request import Picture

MAX_FILES = 100
MAX_FILE_BYTES = 1024 * 1024
MAX_IMAGES = 16
MAX_IMAGE_BYTES = 20 * 1024 * 1024
MAX_ALL_IMAGES_BYTES = 40 * 1024 * 1024

_FORMATS = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)",
    re.DOTALL,
)
# A data URL, one of those four signatures in base64, or more base64 than any path would be.
_INLINE = re.compile(
    r"data:[^,]{0,200},|(?=iVBORw0KGg|/9j/|R0lGOD|UklGR|[A-Za-z0-9+/]{1000})(?![^.]*\.)"
)
_NAME_WIDTH = 300
_LONGEST_PATH = 4096
# Don't wait on a pipe, and don't follow a link that was swapped in after the check.
_GUARDS = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0)


class Skipped(Exception):
    """A file or an image can't go to the expert. The message says why."""


def relevant_files(session: Session) -> list[str]:
    return [file.path for _, file in session.standing(File) if file.relevant]


def files_of(session: Session, root: Path | None, omitted: list[str]) -> list[tuple[str, str]]:
    """The title and text of each relevant file. Those that can't go are added to `omitted`."""
    files: list[tuple[str, str]] = []
    if root is None:
        return files
    for path in relevant_files(session):
        name = f"file {clip(path, _NAME_WIDTH)!r}"
        try:
            if len(files) == MAX_FILES:
                raise Skipped(f"over the limit of {MAX_FILES} files")
            files.append((name, read_text(root, path)))
        except Skipped as reason:
            omitted.append(f"{name}: {reason}")
    return files


def pictures_of(session: Session, root: Path | None, omitted: list[str]) -> tuple[Picture, ...]:
    """The session's images. Those that can't go are added to `omitted`."""
    pictures: list[Picture] = []
    for source in (image.source for _, image in session.standing(Image)):
        try:
            if len(pictures) == MAX_IMAGES:
                raise Skipped(f"over the limit of {MAX_IMAGES} images")
            picture = _load_image(root, source)
            if sum(len(each.data) for each in (*pictures, picture)) > MAX_ALL_IMAGES_BYTES:
                raise Skipped(f"over {MAX_ALL_IMAGES_BYTES:,} bytes with the other images")
            pictures.append(picture)
        except Skipped as reason:
            omitted.append(f"image {image_name(source)!r}: {reason}")
    return tuple(pictures)


def image_name(source: str) -> str:
    """A short name, so that no prompt or reply repeats a blob."""
    if _INLINE.match(source):
        return f"inline image {zlib.crc32(source.encode(errors='replace')):08x}"
    return clip(source, _NAME_WIDTH)


def _load_image(root: Path | None, source: str) -> Picture:
    if inline := _INLINE.match(source):
        data = _allowed(MAX_IMAGE_BYTES, _decode(source[inline.end() :]))
    elif source.lower().startswith(("http://", "https://")):
        raise Skipped("a URL, which is not fetched")
    elif root:
        data = _read_bytes(root, source, MAX_IMAGE_BYTES)
    else:
        raise Skipped("a path, and no root folder is set")
    if not (found := _FORMATS.match(data)):
        raise Skipped("not a PNG, JPEG, GIF or WebP image")
    return Picture(image_name(source), f"image/{found.lastgroup}", data)


def _decode(text: str) -> bytes:
    text = "".join(text.split()).rstrip("=")
    try:
        return b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        raise Skipped("not valid base64") from None


def read_text(root: Path, name: str) -> str:
    data = _read_bytes(root, name, MAX_FILE_BYTES)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Skipped("saved as UTF-16, not UTF-8")
    if b"\0" in data:
        raise Skipped("not text")
    return data.decode("utf-8-sig", errors="replace")


def _read_bytes(root: Path, name: str, limit: int) -> bytes:
    try:
        path = _inside(root, name)
        if not stat.S_ISREG(path.stat().st_mode):
            raise Skipped("not a regular file")
        with open(path, "rb", opener=lambda path, flags: os.open(path, flags | _GUARDS)) as file:
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise Skipped("not found") from None
    except (OSError, ValueError, RuntimeError):  # Also a NUL in the name, or a loop of links.
        raise Skipped("not readable") from None
    return _allowed(limit, data)


def _allowed(limit: int, data: bytes) -> bytes:
    if len(data) > limit:
        raise Skipped(f"over {limit:,} bytes")
    if holds_private_key(data):
        raise Skipped("holds a private key")
    return data


def _inside(root: Path, name: str) -> Path:
    if len(name) > _LONGEST_PATH:  # Resolving it would take quadratic time.
        raise Skipped("too long for a path")
    named = root / name
    path = named.resolve()
    if not path.is_relative_to(root):
        raise Skipped("outside the root folder")
    for each in (path, named):  # A link's own name counts, and so does its target's.
        below = each.relative_to(root) if each.is_relative_to(root) else Path(each.name)
        if any(part.startswith(".") and part != ".." for part in below.parts):
            raise Skipped("hidden")
        if has_secret_name(below):
            raise Skipped("named like a file of secrets")
    return path


_BACKUP = r"(?:\.(?:bak|backup|old|orig|save|local|txt|\d+)|~)*"
_DATA = r"(?:\.(?:json|ya?ml|toml|ini|cfg|conf|properties|xml|csv|tsv|txt|enc))*+"
_STAGE = r"(?:prod|production|stage|staging|dev|development|test)"
_SECRET_NAME = re.compile(
    rf"""(?:
        # Environments and infrastructure
        (?:.*\.)?(?:env|envrc)(?:\.{_STAGE})? | .*\.(?:tfstate|tfvars|tfvars\.json|publishsettings)
        # Keys and key stores
        | .*\.(?:pem|key|p8|pk8|p12|pfx|pkcs12|ppk|jks|keystore|kdbx?|keytab|ovpn|gpg)
        | id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^.]*)? | ssh_host_\w+_key
        # Data that is named for what it holds. Code, such as secrets.py, is not data.
        | (?:.*[._-])?
          (?:credentials?|creds|secrets?|passwords?|kubeconfig
             |(?:api|access|private|secret)[_-]?keys?|(?:api|access|auth|refresh)[_-]?tokens?)
          (?:[._-]{_STAGE})?{_DATA}
        | (?:client_secret|(?:.*[._-])?service[_-]?account).*\.json
        # Where particular programs keep theirs
        | (?:.*\.)?htpasswd | g?shadow | _?netrc | pgpass(?:\.conf)? | rclone\.conf | wp-config\.php
        | (?:.*[._-])?token | (?:token|auth|local\.settings)\.json
    ){_BACKUP}""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_SECRET_FOLDERS = {"secrets", "credentials"}
_DATA_NAME = re.compile(rf"[^.]*{_DATA}{_BACKUP}", re.IGNORECASE)


def _in_base64(text: bytes) -> list[bytes]:
    """Patterns for `text` inside longer base64, where it can start at three offsets."""
    return [re.escape(b64encode(bytes(offset) + text)[4:-4]) for offset in range(3)]


# Each starts with fixed text, which makes a search through a large image quick.
_PRIVATE_KEYS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        # PEM, OpenSSH, SSH2 and PGP. Code that only quotes the first line has no key after it.
        rb"BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-++(?:[^'\"`]|.{1,200}?[A-Za-z0-9+/]{40})",
        *_in_base64(b" PRIVATE KEY-----"),  # As Kubernetes keeps them.
        # A key's base64 with no first line, as in a settings file: RSA, elliptic curve, Ed25519.
        rb"MII..[AQgw]IBA(?:DANBgkqhkiG9w0BAQEFAAS|AK[BC])",
        rb"M(?:HcCAQEEI|I[GH].AgEAM(?:BMG|BAG)ByqGSM49|C4CAQAwBQYDK2V[uw]BCIEI)",
        rb"PuTTY-User-Key-File-\d:",
        rb"AGE-SECRET-KEY-1[0-9A-Z]{58}",
        rb"PrivateKey ?= ?[A-Za-z0-9+/]{43}=",  # WireGuard
        rb'"d"\s{0,9}:\s{0,9}"[\w-]{43}',  # JSON Web Key
        rb"<InverseQ>[A-Za-z0-9+/]{40}",  # RSA, as XML
    )
]


def has_secret_name(path: PurePath) -> bool:
    """Whether a path below the root is one that keys or credentials are usually kept in."""
    if _SECRET_NAME.fullmatch(path.name):
        return True
    in_secret_folder = any(part.lower() in _SECRET_FOLDERS for part in path.parent.parts)
    return in_secret_folder and _DATA_NAME.fullmatch(path.name) is not None


def holds_private_key(data: bytes) -> bool:
    return any(pattern.search(data) for pattern in _PRIVATE_KEYS)
