from agent.engine.detection.pool import Pool

from agent.engine.detection.sample import Sample


def pool_with_uses(uses, current):
    pool = Pool(len(uses), lambda: Sample(1, 1, 1))
    for _ in uses[1:]:
        pool.add()
    for entry, count in zip(pool.entries, uses, strict=True):
        entry.uses = count
    pool.slot = current
    return pool


def ids(pool):
    return sorted(entry.id for entry in pool.entries)


def test_full_pool_evicts_the_least_used_concept():
    pool = pool_with_uses([5, 1, 3], current=2)
    pool.add()
    assert ids(pool) == [0, 2, 3]


def test_current_concept_is_spared():
    pool = pool_with_uses([5, 1, 3], current=1)
    pool.add()
    assert ids(pool) == [0, 1, 3]


def test_pool_of_one_replaces_its_concept():
    pool = pool_with_uses([9], current=0)
    pool.add()
    assert ids(pool) == [1]


def test_a_change_that_passed_is_not_a_visit():
    pool = pool_with_uses([1, 1], current=1)
    pool.visit(1)
    assert (pool.current.visits, pool.current.uses) == (1, 1)


def test_old_favourites_fade_so_that_newcomers_can_stay():
    pool = pool_with_uses([1000, 1000, 1000, 1], current=3)
    known = {}
    for name in "abc" * 40:
        slots = {entry.id: slot for slot, entry in enumerate(pool.entries)}
        if known.get(name) in slots:
            pool.visit(slots[known[name]])
        else:
            pool.add()
            known[name] = pool.current.id
    assert set(known.values()) < set(ids(pool))
