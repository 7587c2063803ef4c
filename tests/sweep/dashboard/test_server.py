import re
import shutil
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest

import sweep
from tests.sweep.clusters.support import until

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def get(url, route=None, **headers):
    """Ask for a dashboard's link, or for a route in its folder without the token."""
    link = urlsplit(url)
    connection = HTTPConnection(link.netloc, timeout=120)
    try:
        target = f"{link.path}?{link.query}" if route is None else link.path + route
        connection.request("GET", target, headers=headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read().decode()
    finally:
        connection.close()


def log_in(url):
    return get(url)[1]["Set-Cookie"].partition(";")[0]


@pytest.fixture(scope="module")
def served(finished, tmp_path_factory):
    folder = shutil.copytree(finished, tmp_path_factory.mktemp("served") / "sweep")
    with sweep.Dashboard(folder) as dashboard:
        yield dashboard


@pytest.mark.parametrize("cookie", ["", "sweep-token=wrong"])
@pytest.mark.parametrize(
    "route", ["", "?sweep-token=wrong", "?sweep-token=%C3%A9", "results.csv", "ws", "autoload.js"]
)
def test_nothing_is_served_without_the_token(served, route, cookie):
    status, headers, _ = get(served.url, route, Cookie=cookie, **UPGRADE if route == "ws" else {})
    assert (status, headers["Set-Cookie"]) == (403, None)


def test_the_token_is_traded_for_a_cookie(served):
    status, headers, _ = get(served.url)
    assert (status, headers["Location"]) == (302, "./")
    assert "HttpOnly" in headers["Set-Cookie"]
    status, _, table = get(served.url, "results.csv", Cookie=log_in(served.url))
    assert (status, len(table.splitlines())) == (200, 13)


def test_one_dashboards_cookie_opens_no_other(served, finished):
    with sweep.Dashboard(finished) as other:
        assert get(other.url, "", Cookie=log_in(served.url))[0] == 403


def test_a_knock_is_told_nothing(served):
    status, headers, body = get(served.url, "knock")
    assert (status, headers["Set-Cookie"], body) == (204, None, "")


def test_a_damaged_link_is_not_logged(served, caplog):
    assert get(f"{served.url}%ff")[0] == 400
    assert not caplog.text


def test_dashboards_of_one_folder_share_a_server_until_it_is_closed(finished):
    with sweep.Dashboard(finished) as first:
        with sweep.Dashboard(finished / ".." / finished.name, port=first.port) as second:
            assert second.url == first.url
        assert get(first.url)[0] == 302
    with sweep.Dashboard(finished) as later:
        assert later.url != first.url
        assert get(later.url)[0] == 302


@pytest.mark.slow
def test_a_log_that_gets_the_link_is_closed_to_other_users(finished, tmp_path):
    (log := tmp_path / "job.log").touch()
    log.chmod(0o644)
    command = [sys.executable, "-m", "sweep", "dashboard", finished]
    with log.open("w") as output, subprocess.Popen(command, stdout=output) as process:
        try:
            until(lambda: "sweep-token" in log.read_text())
        finally:
            process.terminate()
    assert log.stat().st_mode & 0o777 == 0o600


def test_it_listens_on_loopback_until_it_is_closed(finished, unfinished):
    def listening():
        own = psutil.Process().net_connections()
        return {c.laddr.ip for c in own if c.status == "LISTEN" and c.laddr.port == served.port}

    with sweep.Dashboard(finished) as served:
        assert listening() == {"127.0.0.1"}
        with pytest.raises(ValueError, match=f"port {served.port} cannot be used"):
            sweep.Dashboard(unfinished, port=served.port)
    assert not listening()


def test_an_unwatched_dashboard_loads_no_large_library(finished):
    code = (
        "import sys, time, sweep\n"
        "with sweep.Dashboard(sys.argv[1]): time.sleep(0.3)\n"
        "print(*{'bokeh', 'pandas', 'xarray'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code, finished], text=True) == "\n"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dashboard", "run"])
def test_the_commands_print_a_link_that_works(name, finished, held, tmp_path):
    arguments = (
        [finished] if name == "dashboard" else [held, "--out", tmp_path / "s", "--workers=1"]
    )
    command = [sys.executable, "-m", "sweep", name, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = next(line.split()[1] for line in process.stdout if re.match("Dashboard", line))
            assert get(url, "", Cookie=log_in(url))[0] == 200
        finally:
            process.terminate()
            process.communicate()
    assert process.returncode == (0 if name == "dashboard" else 130)


@pytest.mark.slow
def test_run_starts_none_when_nothing_is_left_or_none_is_wanted(cli, tiny_file, tmp_path):
    for options in (["--no-dashboard"], []):
        result = cli("run", tiny_file, "--out", tmp_path, "--workers=1", *options)
        assert result.returncode == 0
        assert "Dashboard" not in result.stdout
