import collections
import itertools
import threading

import httpx2

import sightgate
from tests.helpers import all_decisions, eventually, json_lines, served, write

KILLS = 4


def test_kill_9_loses_no_accepted_part_and_changes_no_outcome(model_folder, flanges, tmp_path):
    expected = {result.path: result.outcome for result in sightgate.inspect(model_folder, flanges / "test")}
    files, accepted, dropped = itertools.cycle(expected), {}, {}
    recipe = write(
        tmp_path / "line.yaml", f"line: a\nmodel: {model_folder}\nwatch: in\ndeadline_seconds: 3600".encode()
    )
    (tmp_path / "in").mkdir()
    undecided_at_a_kill = 0

    def upload_until_it_dies(client, paths):
        try:
            for path in paths:
                if (answer := client.post("/lines/a/frames", content=path.read_bytes())).status_code == 202:
                    accepted[answer.json()["inspection"]] = path
        except httpx2.TransportError:
            return

    for kill in range(KILLS):
        with served(tmp_path / "state", "--recipe", recipe) as (process, client):
            for number in range(10):
                dropped[f"file{kill}-{number}"] = path = next(files)
                write(tmp_path / "in" / f"file{kill}-{number}.png", path.read_bytes())
            enough = len(accepted) + 30 + 25 * kill
            senders = [threading.Thread(target=upload_until_it_dies, args=(client, files)) for _ in range(6)]
            for sender in senders:
                sender.start()
            eventually(lambda enough=enough: len(accepted) >= enough)
            process.kill()
            for sender in senders:
                sender.join()
        announced = {row["inspection"] for row in json_lines((tmp_path / "state/stdout.log").read_text())}
        undecided_at_a_kill += len(accepted.keys() - announced)
    assert undecided_at_a_kill > 0, "the kills must catch parts under way"

    with served(tmp_path / "state", "--recipe", recipe) as (process, client):
        eventually(
            lambda: {*accepted, *dropped} <= {d[key] for d in all_decisions(client) for key in ("inspection", "part")}
        )
        decisions = all_decisions(client)
        process.terminate()
        process.wait()

    assert max(collections.Counter(decision["part"] for decision in decisions).values()) == 1
    for decision in decisions:
        if path := accepted.get(decision["inspection"]) or dropped.get(decision["part"]):
            assert decision["outcome"] == expected[path]
    # Delivery may repeat, but always with the ledger's content.
    announced = collections.defaultdict(list)
    for row in json_lines((tmp_path / "state/stdout.log").read_text()):
        announced[row["inspection"]].append(row)
    for decision in decisions:
        del decision["sequence"]
        assert announced[decision["inspection"]]
        assert all(row == decision for row in announced[decision["inspection"]])
