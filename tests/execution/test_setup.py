"""Set-up on real SSH hosts, with real pip and the real PyTorch wheel."""

import zipfile

import pytest

from clusterhub.nccl.installation import requirements
from clusterhub.services.execution.installer import Installer, Recipient, uninstall
from tests.rig import COMPONENTS, Rig, Sshd, torch_python


@pytest.mark.parametrize(
    ("drivers", "first"),
    [(["580.105.08"], "torch>=2"), (["580.105.08", "570.86.15"], "torch>=2,<2.11"), (["535.1"], "torch>=2,<2.5")],
)
def test_the_build_suits_the_oldest_driver(drivers, first):
    assert requirements(drivers, from_wheels=False)[0] == first


@pytest.mark.timeout(900)
def test_a_bare_cluster_is_set_up_tested_and_left_as_it_was(hub):
    wheels = COMPONENTS / "wheels"
    if not wheels.is_dir():
        pytest.skip(f"{wheels} does not hold PyTorch's wheels")
    with Rig(2) as rig:
        rig["n2"].run(f"mount --bind {rig['n1'].home} ~")
        ssh = {"user": "root", "private_key": rig.private_key}
        cluster = hub.add_cluster(name="bare", hosts=rig.endpoints, ssh=ssh, trust_host_keys=True)["id"]
        assert hub.run_test(cluster)["result"]["causes"][0]["code"] == "pytorch_missing"

        mistyped = hub.post(f"/clusters/{cluster}/setups", wheel_dir="/no/wheels", python=torch_python())
        assert "There is no folder /no/wheels" in hub.wait_for(f"/setups/{mistyped['id']}")["summary"]
        assert hub.get(f"/clusters/{cluster}")["status"] == "failed"

        with hub.browser() as page:
            page.goto(f"/setups/{mistyped['id']}")
            page.get_by_role("link", name="Try again").click()
            page.get_by_label("Wheel folder").fill(str(wheels))
            page.get_by_role("button", name="Install PyTorch").click()
            page.locator("#setup-nodes").get_by_text("Installing collected packages").wait_for()
            path = page.url.removeprefix(hub.url)
        assert hub.get(f"/clusters/{cluster}")["status"] == "installing"
        setup = hub.wait_for(path, seconds=600)
        assert setup["status"] == "passed", setup["summary"]
        assert sorted(bool(node["shares_with"]) for node in setup["nodes"]) == [False, True]

        test = hub.run_test(cluster, max_bytes="1K")
        assert (test["status"], test["result"]["backend"]) == ("passed", "gloo"), test["summary"]

        hub.api.delete(f"/clusters/{cluster}").raise_for_status()
        hub.wait_for(f"/clusters/{cluster}", lambda cluster: cluster["status"] == "terminated")
        assert not (rig["n1"].home / ".clusterhub").exists()


def stand_in_wheel(folder, version, works):
    """A wheel named torch that installs in an instant."""
    info = f"torch-{version}.dist-info"
    with zipfile.ZipFile(folder / f"torch-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("torch/__init__.py", f"__version__ = '{version}'")
        wheel.writestr("torch/distributed.py", f"def is_available(): return {works}")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")


def test_each_home_gets_a_build_that_works_for_its_driver_and_a_retry_installs_nothing(tmp_path):
    for version, works in ("2.12.0", False), ("2.10.0", True), ("2.4.1", True):
        stand_in_wheel(tmp_path, version, works)
    with Sshd(tmp_path / "a") as new, Sshd(tmp_path / "b") as old:
        recipients = {"new": Recipient(new.shell(), driver="580.1"), "old": Recipient(old.shell(), driver="535.1")}

        def install():
            log = []
            source = {"python": torch_python(), "wheel_dir": str(tmp_path)}
            nodes = Installer(recipients=recipients, folder="~/.clusterhub/c", on_log=log.append, **source).run()
            assert [(node.state, node.shares_with, node.detail) for node in nodes] == [
                ("ready", None, "PyTorch 2.10.0 works"),
                ("ready", None, "PyTorch 2.4.1 works"),
            ], log
            return "\n".join(log)

        assert "Successfully installed" in install()
        assert "Installing" not in install()
        assert uninstall({"new": new.shell(), "old": old.shell()}, "~/.clusterhub/c", 60) == {}
        assert not list(tmp_path.rglob(".clusterhub"))
