"""Each way to install toolwire gives the native backend and the sidecar. `make dist` must have run."""

import zipfile

import pytest

from .environment import DIST, PROJECT, ROOT, Environment, at_floors

# The builds from source show that no file is missing, which takes no optimiser. They share compiled dependencies.
QUICK_BUILD = {
    "CARGO_TARGET_DIR": str(ROOT / "target/installs"),
    "CARGO_PROFILE_RELEASE_OPT_LEVEL": "0",
    "CARGO_PROFILE_RELEASE_LTO": "off",
    "CARGO_PROFILE_RELEASE_CODEGEN_UNITS": "16",
}


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path)


def test_wheels_are_portable_and_typed():
    wheels = list(DIST.glob("*.whl"))
    assert wheels
    for wheel in wheels:
        assert "-linux_" not in wheel.name
        names = zipfile.ZipFile(wheel).namelist()
        assert {"toolwire/py.typed", "toolwire/_native.pyi"} <= set(names)
        assert any(name.endswith("/LICENSE") for name in names)
        assert not any(name.endswith(".pyc") for name in names)
        assert sum(name.endswith((".so", ".pyd")) for name in names) == 1


def test_a_wheel_needs_no_extra(environment):
    environment.install_wheel()
    environment.assert_runs_natively()
    environment.assert_the_sidecar_mends_a_call()
    installed = {path.name.split("-")[0] for path in environment.folder.rglob("*.dist-info")}
    assert installed - {"backports_zstd"} == {"toolwire", "msgspec"}


def test_a_damaged_extension_leaves_the_twin(environment):
    environment.install_wheel()
    [extension] = environment.folder.rglob("toolwire/_native.*.so")
    extension.write_bytes(b"")
    demo = environment.run("python", ROOT / "examples/demo.py")
    assert demo.stdout.endswith("the python backend.\n")
    assert demo.stderr.count("RuntimeWarning") == 1
    serve = environment.run("toolwire", "serve", "--upstream", "http://127.0.0.1:1")
    assert (serve.returncode, "native module" in serve.stderr) == (2, True)


def test_the_sdist_builds_with_the_oldest_maturin(environment):
    [sdist] = DIST.glob("*.tar.gz")
    constraints = environment.folder / "constraints.txt"
    constraints.write_text("\n".join(at_floors(PROJECT["build-system"]["requires"])))
    environment.install("--no-cache-dir", "--build-constraint", constraints, sdist, **QUICK_BUILD)
    environment.assert_runs_natively()
    environment.assert_the_sidecar_mends_a_call()


def test_a_git_url(environment):
    environment.install(f"git+{ROOT.as_uri()}", **QUICK_BUILD)
    environment.assert_runs_natively()
    environment.assert_the_sidecar_mends_a_call()
