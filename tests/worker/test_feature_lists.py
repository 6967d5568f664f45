"""In each `features.*` list, the name of an object covers all that is in it."""

import pytest

from tests.streams import stream, unlabelled
from tests.worker.driver import Driver
from tskstream.storage.packing import pack


def with_user(name="user", **more):
    """`username` only begins like `user`, and is not inside it."""
    user = {"email": "ann@example.com", "home": {"zip": 75001, "floor": "3"}} | more
    return [m | {"features": m["features"] | {name: user, "username": 1}} for m in stream(200)]


def columns(**lists):
    settings = {f"features.{name}": value for name, value in lists.items()}
    driver = Driver({"fields.nested": True} | settings).label(with_user())
    return {c.feature: c.is_indicator for c in driver.model.encoder.columns}


@pytest.mark.parametrize("name", ["user", "u" * 100], ids=["short", "cut"])
def test_nothing_in_an_ignored_object_is_stored_or_sent(name):
    def everything(ignored):
        settings = {"fields.nested": True, "join.max_age": "1h", "explain": True}
        driver = Driver(settings | {"features.ignored": ignored})
        messages = with_user(name, **{"n" * 200: "a-secret"})
        driver.label(messages[:100]).score(unlabelled(messages[100:]))
        driver.give_feedback(messages[100:150])
        assert driver.model.version == 150
        scorer = driver.scorers[0]
        states = [driver.learner.state(), scorer.state(), *scorer.parts().values()]
        changelog = [change for changes in driver.changes.values() for change in changes]
        sent = [value for records in driver.sent.values() for _, value, _ in records]
        return b"".join([*map(pack, states), *changelog, *sent])

    whole, without = everything("other"), everything(name)
    for trace in (b"email", b"ann@example.com", b"home.zip", b"a-secret"):
        assert trace in whole and trace not in without
    assert b"username" in without


def test_a_listed_object_is_read_but_for_what_is_ignored():
    assert set(columns(listed="user", ignored="user.email")) == {"user.home.zip", "user.home.floor"}
    assert set(columns(listed="f0,user.email", ignored="user")) == {"f0"}
    assert set(columns(listed="f0", required="user.home")) == {
        "f0", "user.home.zip", "user.home.floor",
    }  # fmt: skip


def test_an_objects_declared_type_holds_unless_a_closer_one_is_given():
    found = columns(categorical="user")
    assert (found["user.home.zip"], found["username"]) == (True, False)
    assert columns(numeric="user.home")["user.home.floor"] is False
    found = columns(categorical="user,user.home.zip", numeric="user.home")
    assert (found["user.home.zip"], found["user.home.floor"]) == (True, False)


def test_a_required_object_needs_a_value_inside_it():
    driver = Driver({"fields.nested": True, "features.required": "user"})
    users = [{"age": 3}, {"home": {"zip": "N1"}}, {"age": None}, {}, None]
    events = [{"id": n, "features": {"user": u, "username": 1}} for n, u in enumerate(users)]
    assert [p["id"] for p in driver.score(events)] == [0, 1]
    assert driver.refusals == [("bad_feature", "the required feature 'user' is missing")] * 3
