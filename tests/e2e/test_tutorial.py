"""The tutorial's commands and spec changes as they stand, with the default encoder."""

import csv
import itertools
import json
import random
import re
import shlex
import socket
import subprocess
import time

import openpyxl
import pytest
import yaml

from tests import toy

TEAMS = {
    "cards": ["my card is late", "my new card has not arrived", "the card never came in the post"],
    "refunds": ["I want my money back", "please refund this order", "I need a refund for my shoes"],
    "login": ["I forgot my password", "I cannot sign in", "the app rejects my password"],
}
OPENINGS = ["Hello,", "Hi there,", "Good morning,", "Sorry to bother you, but", "Dear team,"]
ENDINGS = ["", "Please help.", "Thanks!", "What now?", "It is urgent."]


def tickets():
    parts = itertools.product(OPENINGS, TEAMS, range(3), ENDINGS)
    rows = [[f"{a} {TEAMS[team][n]}. {b}".strip(), team] for a, team, n, b in parts]
    random.Random(0).shuffle(rows)
    return rows


def read_sheet(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    rows, book = tickets(), openpyxl.Workbook()
    truth = dict(rows)
    for row in [["Tickets"], [], ["Body", "Team"], *rows[:90]]:
        book.active.append(row)
    book.active["B4"] = next(team for team in TEAMS if team != rows[0][1])
    book.active["B5"] = rows[1][1] + "s"
    book.save(tmp_path / "tickets.xlsx")
    inbox = [text for text, _ in rows[90:]]
    toy.write_csv(tmp_path / "inbox.csv", ({"Body": text} for text in inbox))

    def correct_labels():
        worst = read_sheet(tmp_path / "suspects.csv")[:2]
        assert {row["line"] for row in worst} == {"4", "5"}
        for row in worst:
            assert row["suggested_label"] == truth[row["text"]]
            book.active[f"B{row['line']}"] = row["suggested_label"]
        book.save(tmp_path / "tickets.xlsx")

    def fill_in():
        skipped, *sheet = read_sheet(tmp_path / "next.csv")
        assert len(sheet) == 49
        filled = (row | {"Team": truth[row["Body"]]} for row in sheet)
        toy.write_csv(tmp_path / "next.csv", [skipped, *filled])

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    text = (toy.ROOT / "docs/start/tutorial.md").read_text().replace("8501", port)
    *steps, serve, ask = [
        step
        for kind, block in re.findall(r"(?s)```(sh|yaml)\n(.*?)```", text)
        for step in (
            map(shlex.split, block.splitlines()) if kind == "sh" else [yaml.safe_load(block)]
        )
    ]
    by_hand, spec, printed = (
        {"audit": correct_labels, "suggest": fill_in},
        tmp_path / "tickets.yaml",
        {},
    )
    for step in steps:
        if isinstance(step, dict):
            values = yaml.safe_load(spec.read_text())
            data = values["data"] | step.get("data", {})
            spec.write_text(yaml.safe_dump(values | step | {"data": data}))
        else:
            done = toy.command(*step, cwd=tmp_path)
            assert done.returncode == 0, done.stderr
            printed[step[1]] = done.stdout + done.stderr
            by_hand.get(step[1], lambda: None)()

    assert "Not pushed" in printed["run"]
    assert "answered_accuracy" in printed["run"]
    assert (tmp_path / "serving/tickets/2/saved_model.pb").exists()
    routed = read_sheet(tmp_path / "routed.csv")
    assert [row["label"] for row in routed] == [truth[text] for text in inbox]

    def served(question):
        answer = ""
        while "predictions" not in answer and server.poll() is None:
            time.sleep(1)
            line = [word.replace("My card is late", question) for word in ask]
            answer = subprocess.run(line, capture_output=True, text=True).stdout
        return json.loads(answer)["predictions"][0]

    with toy.started(*serve, "--grpc-port=0", cwd=tmp_path) as server:
        assert served("My card is late")["label"] == "cards"
        assert not served(inbox[0])["abstained"]
        assert served("Which glacier feeds the Rhone?")["abstained"]
