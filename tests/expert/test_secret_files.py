"""Files of secrets are kept from the expert, and files that only talk about secrets are not."""

import json
from base64 import b64encode

import pytest
from expert.cases import PNG, concluded

from thoughtline.expert import review
from thoughtline.notes import File, Image
from thoughtline.testing import ScriptedExpert

BODY = b64encode(bytes(range(48))).decode()  # Shaped like a key, and not one.


def armoured(kind):
    return f"-----BEGIN {kind}-----\n{BODY}\n-----END {kind}-----\n"


PEM = armoured("PRIVATE KEY")


def sent(root, name, text, note=None):
    """The request for a session that names one file."""
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    expert = ScriptedExpert("Read.")
    review(concluded(note or File(name, True)), expert, root=root)
    return expert.requests[0]


@pytest.mark.parametrize(
    "name",
    """
    prod.env env.production prod.env.local id_rsa id_ed25519_work ssh_host_rsa_key server.pem
    SERVER.KEY store.p12 app.keystore credentials credentials.json gcp-credentials.json
    client_secret_1.json service-account.json secrets.yaml secrets.prod.yml secret_key.txt
    api_keys.txt passwords.csv token.json github_token access_token.json terraform.tfstate
    terraform.tfstate.backup prod.tfvars kubeconfig htpasswd wp-config.php id_rsa~
    deploy/secrets/database deploy/Secrets/database.yaml
    """.split(),  # noqa: SIM905 - a list would take a line for each
)
def test_a_well_known_secret_file_is_kept_back(tmp_path, name):
    request = sent(tmp_path, name, "CONTENTS")
    assert "CONTENTS" not in request.prompt
    assert request.omitted == (f"file {name!r}: named like a file of secrets",)


@pytest.mark.parametrize(
    "name",
    """
    secrets.py credentials.ts env.py environment.yml keys.py id_rsa.pub token.go tokenizer.json
    tokens.json password_reset.html secretary.txt main.tf secrets/manager.py docs/secrets.md
    """.split(),  # noqa: SIM905
)
def test_code_and_documents_with_like_names_are_sent(tmp_path, name):
    assert "CONTENTS" in sent(tmp_path, name, "CONTENTS").prompt


def test_the_name_of_the_root_itself_does_not_count(tmp_path):
    assert "CONTENTS" in sent(tmp_path / "secrets", "notes.txt", "CONTENTS").prompt


@pytest.mark.parametrize(("link", "target"), [("notes.txt", "id_rsa"), ("id_rsa", "notes.txt")])
def test_a_link_does_not_hide_a_secret_name(tmp_path, link, target):
    (tmp_path / link).symlink_to(target)
    assert "CONTENTS" not in sent(tmp_path, target, "CONTENTS", File(link, True)).prompt


KEYS = {
    **{kind: armoured(f"{kind} PRIVATE KEY") for kind in ("RSA", "EC", "OPENSSH", "ENCRYPTED")},
    "PGP": armoured("PGP PRIVATE KEY BLOCK"),
    "CRLF": PEM.replace("\n", "\r\n"),
    "late in a file": "setting = 1\n" * 50_000 + PEM,
    "JSON": json.dumps({"private_key": PEM}),
    "joined strings": f'KEY = ("-----BEGIN PRIVATE KEY-----"\n       "{BODY}")',
    **{f"base64 {n}": "tls: " + b64encode(b" " * n + PEM.encode()).decode() for n in range(3)},
    **{
        f"bare {kind}": "signing = " + b64encode(bytes.fromhex(start) + bytes(32)).decode()
        for kind, start in {
            "PKCS 1": "308204a30201000282010100",
            "PKCS 8": "308204bd020100300d06092a864886f70d0101010500048204a7",
            "SEC 1": "30770201010420",
            "P-256": "308187020100301306072a8648ce3d0201",
            "Ed25519": "302e020100300506032b657004220420",
        }.items()
    },
    "PuTTY": "PuTTY-User-Key-File-3: ssh-ed25519",
    "age": "AGE-SECRET-KEY-1" + "Q" * 58,
    "WireGuard": f"[Interface]\nPrivateKey = {BODY[:43]}=",
    "JWK": json.dumps({"kty": "EC", "d": "A" * 43}),
    "XML": f"<RSAKeyValue><InverseQ>{BODY}</InverseQ></RSAKeyValue>",
}


@pytest.mark.parametrize("text", KEYS.values(), ids=KEYS)
def test_a_file_that_holds_a_private_key_is_kept_back(tmp_path, text):
    request = sent(tmp_path, "settings.txt", f"CONTENTS\n{text}")
    assert "CONTENTS" not in request.prompt
    assert request.omitted == ("file 'settings.txt': holds a private key",)


def test_an_image_that_holds_a_private_key_is_kept_back(tmp_path):
    request = sent(tmp_path, "shot.png", PNG + PEM.encode(), Image("shot.png"))
    assert (request.images, request.omitted) == ((), ("image 'shot.png': holds a private key",))


@pytest.mark.parametrize(
    "text",
    [
        armoured("PUBLIC KEY"),
        armoured("CERTIFICATE"),
        'if line.startswith("-----BEGIN RSA PRIVATE KEY-----"):\n    return load(line)',
    ],
    ids=["public key", "certificate", "parser"],
)
def test_a_file_that_holds_no_private_key_is_sent(tmp_path, text):
    assert text in sent(tmp_path, "settings.txt", text).prompt
