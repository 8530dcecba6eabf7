"""`hlv explore`: the same page, over a database alone."""

import shutil
import signal
import socket

import duckdb
import httpx
import psutil
import pytest

from hlv_assets_tests.assets.dagster_ui import TOKENS, link_to, signed_in
from hlv_assets_tests.projects import HLV, background, free_port
from hlv_assets_tests.report.contents import Contents
from hlv_assets_tests.stranger import status_for_stranger

pytestmark = pytest.mark.slow


@pytest.fixture
def database(real, tmp_path):
    (tmp_path / "project").mkdir()
    return shutil.copy(real[0] / "results.duckdb", tmp_path / "project/results.duckdb")


def get(url, **headers):
    (token,) = (token for address, token in TOKENS.items() if url.startswith(f"{address}/"))
    return httpx.get(url, headers={"Authorization": f"Bearer {token}", **headers}, trust_env=False)


def test_it_serves_the_report_s_page_on_loopback_and_changes_nothing(real, database, open_tab):
    before, port = database.read_bytes(), free_port()
    url = f"http://127.0.0.1:{port}/"
    with background([*HLV, "explore", "--port", str(port)], database.parents[1], database.parent) as process:
        link = link_to(signed_in(process))
        assert status_for_stranger(url) == 403
        served = Contents(get(url).text)
        listening = [each.laddr for each in psutil.Process(process.pid).net_connections() if each.status == "LISTEN"]
        assert listening == [("127.0.0.1", port)]

        stored = Contents((real[0] / "report.html").read_text())
        documents = f"{url}documents/{served.index['stamp']}/"
        assert len(served.index["topics"]) == len(stored.index["topics"]) - 1  # The overlays are in `hlv.yaml` alone.
        for topic in served.index["topics"]:
            assert get(documents + topic["document"]).json() == stored.topic(topic["name"], **topic["when"]), topic
        cases = {name: document for name, document in stored.documents.items() if name.startswith("c")}
        assert {name: get(documents + name).json() for name in cases} == cases

        tab = open_tab(url, real[1])
        tab.page.goto(link)
        assert tab.scores("jsd", "linear")[-1] in tab.show("scores", dataset="mine").values()
        tab.show("items", search="birds").page.locator(".listing a").click()
        assert tab.settled().texts("#view h3")[0] == "mine: u2"

        (word,) = tab.column(
            "SELECT lower(regexp_extract(max(reasoning), '[A-Za-z]{4,}')) FROM traces WHERE cot_source = 'smol'"
        )
        assert get(f"{documents}c0?word={word}").json() and get(f"{documents}c0?word=zzqqzz").json() == []
        assert get(url, host="another.example").status_code == 400
        assert status_for_stranger(documents + next(iter(cases))) == 403
        assert get(f"{documents}results.duckdb").status_code == 404
        assert "Reload" in get(f"{url}documents/earlier/t0").text
        assert httpx.post(link, trust_env=False).status_code == 405
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    assert database.read_bytes() == before and list(database.parent.iterdir()) == [database]


def test_an_open_page_follows_new_results(database, open_tab):
    with background([*HLV, "explore", "--port", str(free_port())], database.parents[1], database.parent) as process:
        tab = open_tab(f"{(url := signed_in(process))}/")
        tab.page.goto(link_to(url))
        assert "birds" in tab.show("items", item="u2", of="mine").texts(".quoted")[0]
        with duckdb.connect(newer := shutil.copy(database, database.with_name("newer.duckdb"))) as con:
            con.execute("UPDATE items SET prompt = replace(prompt, 'birds', 'bats')")
        newer.replace(database)
        tab.page.get_by_role("button", name="Show them").click()
        tab.page.get_by_text("two bats").wait_for()
        tab.page.close()


def test_no_results_a_busy_port_and_an_earlier_release_s_tables_are_named(database, cli, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "no results yet" in cli("explore", "--project", tmp_path / "empty", status=1).err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "Choose another" in cli("explore", "--project", database.parent, "--port", port, status=1).err
    with duckdb.connect(database) as con:
        con.execute("ALTER TABLE item_metrics DROP COLUMN probabilities")
    message = cli("explore", "--project", database.parent, "--port", port, status=1).err
    assert "item_metrics.probabilities" in message and "`hlv report`" in message
