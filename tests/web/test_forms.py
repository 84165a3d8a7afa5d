import pytest
from django.contrib.auth.models import User
from hypothesis import given
from hypothesis import strategies as st

from clusterhub.models import Cluster
from clusterhub.services.clusters.variables import parse_variables, variables_text
from clusterhub.web.tags import with_code


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("export A=mlx5  # as the vendor advises", "mlx5"),
        ('A="two words" # and a comment\r', "two words"),
        ("A = 'a # b'", "a # b"),
        ("A==mlx5_0:1", "=mlx5_0:1"),
        ("A=a#b", "a#b"),
        ("A=", ""),
    ],
)
def test_pasted_variables_are_read_as_they_are_meant(line, value):
    assert parse_variables(f"# Tuning\n\n{line}\n") == {"A": value}


@given(st.text(" \"'#=a"))
def test_saving_the_settings_form_changes_no_variable(value):
    assert parse_variables(variables_text({"A": value})) == {"A": value}


def test_a_fix_shows_its_commands_as_code_and_the_rest_as_text():
    assert with_code("<b> Run `a <b>`, ` once") == "&lt;b&gt; Run <code>a &lt;b&gt;</code>, ` once"


@pytest.fixture
def get(admin, client):
    client.force_login(User.objects.create(username="owner", is_superuser=True))
    return lambda url: client.get(url, headers={"Host": "localhost"}).text


def test_a_fleet_of_several_pages_can_be_filtered(admin, get):
    Cluster.objects.create(environment=admin.environment, name="oldest", status="degraded")
    assert "Name contains" not in get("/")
    Cluster.objects.bulk_create(Cluster(environment=admin.environment, name=f"c{n}") for n in range(200))
    assert "Name contains" in get("/")
    assert "oldest" not in get("/")
    assert "oldest" in get("/?name=&status=degraded")
    assert "oldest" in get("/?name=OLD&status=")
    assert "No cluster matches" in get("/?name=old&status=ready")


def test_the_import_page_does_not_grow_with_the_fleet(admin, get):
    def page_with(numbers):
        Cluster.objects.bulk_create(Cluster(environment=admin.environment, name=f"c{n}") for n in numbers)
        return get("/import")

    small, large = page_with(range(1000, 1060)), page_with(range(1060, 1600))
    assert len(small) == len(large)
    assert "c1599" in large
