import json
import signal
import subprocess
from collections import defaultdict

import pytest
from redis import Redis

from tests.harness.deployment import PALATE, environment, eventually


def values(deployment, name):
    return [json.loads(record.value()) for record in deployment.read(name)]


@pytest.mark.parametrize(
    ("kind", "name", "flags", "rows"),
    [
        ("items", "books.csv", [], 10_000),
        ("items", "movies.csv", [], 9742),
        ("events", "ratings.csv", [], 100_836),
        ("labels", "SMSSpamCollection", [], 5574),
        ("labels", "spam.csv", ["--encoding", "cp1252"], 5572),
    ],
)
@pytest.mark.slow
def test_files_as_downloaded_import_whole(deployment, data, kind, name, flags, rows):
    deployment.run("import", kind, data / "raw" / name, *flags)
    assert sum(1 for _ in deployment.read(kind)) == rows


def test_bad_rows_are_named_and_the_rest_are_sent(deployment):
    rows = "user,item,rating\nann,1,4\nann,2,11\nbob,1,5\n"
    done = deployment.run("import", "events", "-", stdin=rows, check=False)
    assert done.returncode == 1
    assert "line 3" in done.stderr
    assert "no items yet" in done.stderr
    assert "rating <- rating" in done.stderr
    assert sorted(event["rating"] for event in values(deployment, "events")) == [4, 5]


def test_a_mended_and_grown_log_sends_only_what_is_new(deployment):
    def imported(*rows):
        table = "\n".join(["user,item,rating", *rows])
        done = deployment.run("import", "events", "-", "--json", stdin=table, check=False)
        return done.returncode, json.loads(done.stdout)["sent"]

    good = [f"ann,{item},4" for item in range(40)]
    assert imported(*good, "ann,40,five") == (1, 40)
    assert imported(*good, "ann,40,five") == (1, 0)
    assert imported(*good, "ann,40,5") == (0, 1)
    assert imported(*good, "ann,40,5", "ann,0,4") == (0, 1)
    assert imported("ann,1,4", "bob,1,4") == (0, 2)  # another log, which shares a row by chance


def test_a_growing_log_is_remembered_once_however_often_it_is_imported(deployment):
    def sent(rows):
        table = "user,item,rating\n" + "".join(f"ann,{item},4\n" for item in rows)
        done = deployment.run("import", "events", "-", "--json", stdin=table)
        return json.loads(done.stdout)["sent"]

    assert [sent(range(size)) for size in (3000, 3100, 3200)] == [3000, 100, 100]
    redis = Redis.from_url(deployment.settings["redis_url"])
    keys = redis.scan_iter(f"{deployment.settings['prefix']}:imported:*", _type="list")
    assert sum(len(hashes) for key in keys for hashes in redis.lrange(key, 0, -1)) == 8 * 3200
    # One that lacks some of the earlier events cannot stand in for it.
    assert [sent([*range(2500), 9000]), sent(range(3300))] == [1, 100]


@pytest.mark.parametrize("kind", ["items", "events", "labels", "messages"])
def test_an_unchanged_file_names_its_bad_rows_again_and_sends_each_row_once(deployment, kind):
    def imported(*flags):
        done = deployment.run("import", kind, "-", "--json", *flags, stdin=rows, check=False)
        outcome = json.loads(done.stdout)
        assert (done.returncode, "line 3" in done.stderr) == (1, True)
        return outcome["sent"], outcome["bad"], outcome["already_finished"]

    def row(name):
        ids = dict.fromkeys(("item_id", "message_id", "user_id"), name)
        return json.dumps(ids | {"type": "read", "label": "ham", "text": "hello"})

    rows = "\n".join([row("a"), row("too-long"), "{oops", row("b")])
    assert imported("--max-id-bytes", 7) == (2, 2, False)
    assert imported("--max-id-bytes", 7) == (0, 2, True)
    assert imported() == (1, 1, False)
    assert imported("--max-id-bytes", 7) == (0, 2, True)
    assert imported() == (0, 1, True)
    assert len(values(deployment, kind)) == 3


def test_an_unchanged_log_with_bad_rows_is_not_sent_again_a_month_later(deployment):
    rows = "user,item,rating\nann,1,4\nann,2,11\nbob,1,5\n"
    redis = Redis.from_url(deployment.settings["redis_url"])
    for _ in range(2):
        deployment.run("import", "events", "-", stdin=rows, check=False)
        for key in redis.scan_iter(f"{deployment.settings['prefix']}:*"):
            if redis.ttl(key) >= 0:
                redis.delete(key)
    assert len(values(deployment, "events")) == 2


def test_a_log_with_its_own_event_ids_is_sent_again_when_asked(deployment):
    rows = "user,item,rating,event_id\nann,1,4,e1\n"
    for more in ([], ["--again"]):
        deployment.run("import", "events", "-", *more, stdin=rows)
    assert [event["event_id"] for event in values(deployment, "events")] == ["e1", "e1"]


def test_a_finished_file_is_sent_again_only_when_asked(deployment):
    command = ["import", "events", "-", "--type", "read", "--json"]
    outcomes = [
        json.loads(deployment.run(*command, *more, stdin="user,item\nann,1\n").stdout)
        for more in ([], [], ["--again"])
    ]
    assert [outcome["sent"] for outcome in outcomes] == [1, 0, 1]
    first, second = values(deployment, "events")
    assert first["event_id"] != second["event_id"]


def test_a_log_is_not_counted_twice_under_other_flags(deployment):
    def imported(*flags, more=""):
        done = deployment.run(
            "import", "events", "-", "--json", *flags, stdin=log + more, check=False
        )
        return json.loads(done.stdout)["sent"] if done.stdout else done.stderr

    rows = (f"ann,{n},{'read' if n else 'open'},{1_700_000_000 + n}\n" for n in range(2000))
    log, grown = "user,item,type,when\n" + "".join(rows), "bob,1,read,1800000000\n"
    timed = "--types", "open=read", "--map", "timestamp=when"
    assert imported() == 1999
    assert imported("--types", "open=read") == 1  # The others are the same events.
    assert "2,000 different events" in imported(*timed, "--dry-run")
    assert "2,001 different events" in imported(*timed, more=grown)
    assert deployment.published("events") == 2000
    assert [imported(*timed, "--force"), imported(*timed, more=grown)] == [2000, 1]


def test_a_small_log_that_has_grown_is_not_counted_twice_under_other_flags(deployment):
    log = "user,item,type\n" + "".join(f"ann,{n},view\n" for n in range(10))
    deployment.run("import", "events", "-", stdin=log)
    command = "import", "events", "-", "--types", "view=purchase"
    assert "count twice" in deployment.run(*command, stdin=log + "bob,1,view\n", check=False).stderr


def test_a_log_that_gains_a_column_of_times_is_not_counted_twice(deployment):
    command = "import", "events", "-", "--type", "read"
    deployment.run(*command, stdin="user,item\nann,1\nann,2\n")
    timed = "user,item,order date\nann,1,2024-03-02\nann,2,2024-03-01\n"
    assert "count twice" in deployment.run(*command, stdin=timed, check=False).stderr


def test_a_dry_run_counts_matches_and_sends_nothing(deployment):
    deployment.run("import", "items", "-", stdin="id,title\n1,Emma\n")
    rows = "user,item,type\nann,1,click\nann,2,click\nann,1,ad\n"
    flags = ["--types", "click=read", "--types", "ad=ignore", "--dry-run", "--json"]
    found = json.loads(deployment.run("import", "events", "-", *flags, stdin=rows).stdout)
    assert (found["rows"], found["in_catalog"], found["ignored"]) == (2, 1, 1)
    assert (found["unknown_items"], found["samples"][0]["type"]) == (["2"], "read")
    assert values(deployment, "events") == []


def test_an_import_killed_twice_sends_every_row_once_and_in_order(deployment):
    count, file = 300_000, deployment.folder / "clicks.csv"
    file.write_text("user,item\n" + "".join(f"{n % 50},{n}\n" for n in range(count)))
    deployment.create_topics()
    command = ["import", "events", str(file), "--type", "read"]

    for how in (signal.SIGKILL, signal.SIGINT):
        before = deployment.published("events")
        importing = subprocess.Popen([*PALATE, *command], env=environment(**deployment.settings))
        eventually(lambda before=before: deployment.published("events") > before + 10_000, 60)
        importing.send_signal(how)
        assert importing.wait() != 0
    outcome = json.loads(deployment.run(*command, "--json").stdout)

    assert 0 < outcome["sent"] == count - outcome["sent_earlier"] < count
    by_user = defaultdict(list)
    for event in values(deployment, "events"):
        by_user[int(event["user_id"])].append(int(event["item_id"]))
    assert by_user == {user: list(range(user, count, 50)) for user in range(50)}


def test_a_catalog_follows_its_feeds_and_sync_loses_nothing(deployment):
    def imported(rows, *flags):
        table = "sku,name,stock\n" + "".join(f"{row}\n" for row in rows)
        return deployment.run("import", "items", "-", "--json", *flags, stdin=table, check=False)

    def counts(*arguments):
        outcome = json.loads(imported(*arguments).stdout)
        return outcome["sent"], outcome["hidden"], outcome["already_finished"]

    def catalog():
        return {item["item_id"]: item for item in values(deployment, "items")}

    monday, tuesday = ["a,A,0", "a,A,1", "b,B,1"], ["a,A,1", "b,B,0"]
    assert [counts(monday), counts(tuesday)] == [(3, 0, False), (2, 0, False)]
    assert [counts(monday), counts(monday)] == [(1, 0, False), (0, 0, True)]
    assert catalog()["b"].get("available", True)

    other = {"item_id": "c", "title": "C", "attributes": {"price": 3}, "group_id": [], "ours": 1}
    deployment.send("items", [other])
    before = catalog()
    cut_short = imported(["a,New name,1"], "--sync")
    assert (cut_short.returncode, "2 of 3" in cut_short.stderr) == (1, True)
    assert "hid nothing" in imported([*monday, "c,C"], "--sync").stderr
    assert json.loads(imported(tuesday, "--sync", "--dry-run").stdout)["hidden"] == 1
    assert catalog() == before

    no_ids = deployment.run("import", "items", "-", "--sync", stdin="name\nA\n", check=False)
    assert "--sync needs the items' own ids" in no_ids.stderr
    assert counts(tuesday, "--sync") == (1, 1, False)
    assert catalog()["c"] == other | {"available": False}
    assert counts(tuesday, "--sync") == (0, 0, True)
    assert counts(["d,D,1"], "--sync", "--force") == (1, 1, False)


def test_only_items_that_the_model_has_not_seen_are_embedded(deployment):
    def sent(rows, *flags):
        done = deployment.run("import", "items", "-", "--json", *flags, stdin="id,title\n" + rows)
        return json.loads(done.stdout)["sent"]

    embed = "--embed", "Xenova/all-MiniLM-L6-v2"
    assert [sent("1,Tea\n"), sent("1,Tea\n", *embed), sent("1,Tea\n2,Cake\n", *embed)] == [1, 1, 1]
    assert [len(item.get("embedding", ())) for item in values(deployment, "items")] == [0, 384, 384]


def test_labels_are_stamped_and_checked_against_the_running_models(deployment):
    def imported(*flags, text):
        return deployment.run("import", "labels", "-", *flags, stdin=text, check=False)

    deployment.start_worker(ranking="content", max_labels=3)
    mbox = "From a@example.com Mon Jan 1 00:00:00 2024\nSubject: Prize\n\nClaim it\n"
    import_id = imported("--label", "spam", text=mbox).stdout.split("--import ")[1].strip()
    deployment.settle()
    assert "'Spam' and 'spam'" in imported(text="label,text\nSpam,Win\n").stderr
    assert "over 3 labels" in imported(text="label,text\na,x\nb,y\nc,z\n").stderr
    assert imported("--allow-similar", text="label,text\nSpam,Win\n").returncode == 0
    first, second = values(deployment, "labels")
    assert first["import_id"] == import_id != second["import_id"]
