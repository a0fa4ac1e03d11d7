"""Recognises the files that must not go to an expert: by a well-known name, or by a private key."""

import re
from base64 import b64encode
from pathlib import PurePath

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
