import asyncio

import pytest

from thoughtline.integrations.ordering import Order, Place


async def take(order, log, name, own, earlier, release=None):
    async with order.async_turn(own, earlier):
        if release:
            await release.wait()
        log.append(name)


def test_a_call_that_has_begun_is_waited_for_beyond_all_patience():
    async def scenario():
        order, first, log, release = Order(0), Place(), [], asyncio.Event()
        tasks = [
            asyncio.create_task(take(order, log, "slow", first, [], release)),
            asyncio.create_task(take(order, log, "next", Place(), [first])),
        ]
        for _ in range(20):
            await asyncio.sleep(0)
        release.set()
        await asyncio.gather(*tasks)
        return log

    assert asyncio.run(scenario()) == ["slow", "next"]


def test_a_cancelled_waiter_neither_blocks_nor_frees_the_rest():
    async def scenario():
        order, log, release = Order(3600), [], asyncio.Event()
        places = [Place() for _ in range(3)]
        first, second, third = (
            asyncio.create_task(take(order, log, i, place, places[:i], None if i else release))
            for i, place in enumerate(places)
        )
        await asyncio.sleep(0)
        second.cancel()
        await asyncio.wait([second])
        release.set()
        await asyncio.gather(first, third)
        return log

    assert asyncio.run(scenario()) == [0, 2]


def test_a_call_that_raises_frees_the_next():
    order, first = Order(3600), Place()
    with pytest.raises(OSError), order.turn(first, []):
        raise OSError
    with order.turn(Place(), [first]):
        assert first.ended.done()


def test_old_places_are_forgotten():
    order = Order(0)
    oldest = order.place("oldest")
    assert order.place("oldest") is oldest
    for key in range(5000):
        order.place(key)
    assert order.place("oldest") is not oldest
