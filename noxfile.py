"""The project's checks and measurements. `nox` alone runs lint, tests and docs."""

import re
import shutil

import nox

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["lint", "tests", "docs"]
nox.options.default_venv_backend = "uv|virtualenv"

PROJECT = nox.project.load_toml("pyproject.toml")
EXTRAS = PROJECT["project"]["optional-dependencies"]
EVERYTHING = f".[{','.join(EXTRAS)}]"
BENCHMARKS = {"PYTHONPATH": "tests"}


def install(session, *groups, package=EVERYTHING):
    """Install the built package, not the source tree, so that checks see what users get."""
    session.install(package, *nox.project.dependency_groups(PROJECT, *groups))


def install_node_packages(session):
    if shutil.which("npm"):
        with session.chdir("tests/node"):
            session.run_install("npm", "install", "--no-package-lock", "--silent", external=True)


def run_tests(session, *options):
    install_node_packages(session)
    session.run("pytest", "-q", "-n", "auto", "--maxprocesses=4", *options, *session.posargs)


@nox.session
def lint(session):
    install(session, "lint")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
    session.run("python", "tests/type_check_docs.py")
    session.run("lint-imports")


@nox.session
def tests(session):
    install(session, "test")
    run_tests(session)


@nox.session
def docs(session):
    install(session, "docs")
    session.run("sphinx-build", "-q", "-E", "-W", "--keep-going", "docs", "docs/_build")


@nox.session(python=["3.11", "3.12", "3.13"])
def versions(session):
    install(session, "test")
    run_tests(session)


@nox.session(python="3.11")
def lowest(session):
    def floors(requirements):
        return [re.sub(r">=([^,]+).*", r"==\1", each) for each in requirements]

    required = floors(PROJECT["project"]["dependencies"])
    optional = floors(each for name in EXTRAS.keys() - {"pydantic-ai"} for each in EXTRAS[name])
    # The recipes' frameworks have floors of their own, above ours.
    recipes = nox.project.dependency_groups(PROJECT, "recipes")
    tools = [each for each in nox.project.dependency_groups(PROJECT, "test") if each not in recipes]
    session.install(".", *optional, *tools)
    ignored = (f"--ignore=tests/integrations/test_{name}.py" for name in ("recipes", "service"))
    run_tests(session, *ignored, "-k", "not agents.md and not service.md")
    # The expert needs a newer pydantic-ai than the adapter does.
    session.install(*floors(EXTRAS["pydantic-ai"]))
    adapter = ["frameworks", "evidence_and_forks", "pydantic_ai"]
    session.run(
        "pytest", "-q", "-k", "pydantic", *(f"tests/integrations/test_{a}.py" for a in adapter)
    )
    # The frameworks need newer versions of what we require, so those floors are tested apart.
    session.install(*required)
    core = ["core", "planning", "serializers", "stores", "version_1", "tools/test_pipeline.py"]
    only_ours = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "pytest_timeout"}
    session.run("pytest", "-q", *(f"tests/{part}" for part in core), env=only_ours)


@nox.session
def bench(session):
    install(session, "bench")
    install_node_packages(session)
    session.run("python", "tests/benchmarks/run.py", *session.posargs, env=BENCHMARKS)


@nox.session
def calibration(session):
    session.install(".", "matplotlib")
    session.run("python", "tests/benchmarks/calibration.py", *session.posargs)


@nox.session
def fuzz(session):
    session.install(".[yaml]", "atheris")
    for target in session.posargs or ("arguments", "calls", "json", "jsonl", "yaml", "transcripts"):
        session.run("python", "tests/benchmarks/fuzz.py", target, session.create_tmp())
    if not session.posargs:
        session.run("python", "tests/evidence/generated.py")
        session.run("python", "-m", "transcripts.generated", env=BENCHMARKS)
        for target, seeds in (("files", "90000"), ("sqlite", "5000")):
            session.run("python", "-m", "version_1.fuzz", target, seeds, env=BENCHMARKS)


@nox.session
def mutate(session):
    session.install("-e", EVERYTHING, "mutmut", *nox.project.dependency_groups(PROJECT, "test"))
    session.run("mutmut", "run", *session.posargs)
    session.run("mutmut", "results")


@nox.session
def local_review(session):
    session.install(".[expert]", "gguf", "huggingface-hub", "ml-dtypes", "safetensors")
    session.run("python", "tests/benchmarks/local_review.py", *session.posargs)
