from palate.recommend.users.user import User
from palate_service.agents.recommender import unsaved
from palate_service.agents.recommender.unsaved import UnsavedUsers
from palate_service.store.profiles import Loaded


def batch(held, *user_ids, is_healed=False):
    """The users that are saved after it, if any are."""
    new = [user_id for user_id in user_ids if user_id not in held.user_ids(0)]
    users = held.joined(0, Loaded({user_id: User() for user_id in new}, {}))
    for user_id in user_ids:
        users.users[user_id].seen_at += 1
    if held.hold(0, users, is_healed):
        return None
    return {user_id: user.seen_at for user_id, user in users.users.items()}


def test_users_are_held_until_their_partition_is_healed():
    held = UnsavedUsers(100, partitions=1)
    assert batch(held, "ann", "bob") is None
    assert batch(held, "ann", is_healed=True) == {"ann": 2, "bob": 1}
    assert batch(held, "bob", is_healed=True) == {"bob": 1}


def test_they_are_saved_when_there_are_many_or_time_is_up(monkeypatch):
    held = UnsavedUsers(100, partitions=unsaved.MAX_USERS // 2)
    assert batch(held, "ann", "bob") is None
    assert batch(held, "cy") == {"ann": 1, "bob": 1, "cy": 1}
    monkeypatch.setattr(unsaved, "MAX_SECONDS", -1)
    assert batch(held, "ann") == {"ann": 1}
