"""Backups, migration and retention."""

import contextlib
import sqlite3
from datetime import timedelta

from django.utils import timezone

from clusterhub import __version__
from clusterhub.lab import Lab
from clusterhub.lab.scenarios import HEALTHY
from clusterhub.models import Run
from clusterhub.services.retention import KEPT_FOR, remove_old_data
from tests.hub import Hub

ON_SQLITE = {"DATABASE_URL": ""}


def test_a_backup_of_a_running_hub_gives_everything_back(tmp_path):
    file = tmp_path / "backup.zip"
    with Lab(HEALTHY, pace=0) as lab:
        with Hub(tmp_path / "old") as old:
            test = old.run_test(old.add_cluster(**lab.registration(HEALTHY))["id"])
            log, workspace = old.api.get(f"/runs/{test['id']}/log").text, old.get("/workspace")
            (old.home / "bundles").mkdir(exist_ok=True)
            (old.home / "bundles/kept").write_text("whole")
            old.command("backup", file, check=True)
            assert file.stat().st_mode & 0o077 == 0
            assert "overwrites nothing" in old.command("backup", file).stderr
            assert f"{tmp_path}/no is not a folder" in old.command("backup", tmp_path / "no/backup.zip").stderr
            assert "not empty" in old.command("restore", file).stderr

        new = Hub(tmp_path / "new")
        new.command("restore", file, check=True)
        with new:
            new.api = new.client(old.token)
            assert (new.get(f"/tests/{test['id']}"), new.get("/workspace")) == (test, workspace)
            assert new.api.get(f"/runs/{test['id']}/log").text == log
            assert (new.home / "bundles/kept").read_text() == "whole"
            assert new.run_test("healthy")["status"] == "passed"  # So the stored key still decrypts.


def test_a_wrong_folder_or_a_damaged_file_is_named_and_leaves_nothing(tmp_path):
    hub, file = Hub(tmp_path), tmp_path / "backup.zip"
    assert "holds no hub" in hub.command("backup", file).stderr
    file.write_text("not a zip")
    assert "no ClusterHub backup" in hub.command("restore", file).stderr
    assert not list(hub.home.iterdir())


def test_sqlite_is_copied_before_a_migration_and_newer_data_is_refused(tmp_path):
    hub = Hub(tmp_path, env=ON_SQLITE)
    hub.new_token("admin")
    hub.command("migrate", "sessions", "zero", check=True)
    hub.new_token("viewer")
    (copy,) = (hub.home / "backups").iterdir()
    with contextlib.closing(sqlite3.connect(copy)) as before:
        assert before.execute("SELECT name FROM clusterhub_token").fetchall() == [("admin",)]

    with contextlib.closing(sqlite3.connect(hub.home / "clusterhub.sqlite3")) as database, database:
        database.execute(
            "INSERT INTO django_migrations (app, name, applied) VALUES ('clusterhub', '9999', '2030-01-01')"
        )
    assert "newer ClusterHub" in hub.command("token", "create", "t").stderr


def test_old_logs_go_and_results_stay(admin):
    for age in (KEPT_FOR + timedelta(days=1), KEPT_FOR - timedelta(days=1)):
        run = Run.objects.create(environment=admin.environment, finished_at=timezone.now() - age, result={"kept": True})
        run.events.create(seq=1, kind="log", data="text")
    remove_old_data()
    assert [(run.events.count(), run.result["kept"]) for run in Run.objects.order_by("pk")] == [(0, True), (1, True)]


def test_the_version_is_the_hubs_own(tmp_path):
    assert Hub(tmp_path).command("--version").stdout == f"clusterhub {__version__}\n"
