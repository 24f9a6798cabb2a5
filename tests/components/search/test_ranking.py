"""Merging the rankings of a corpus's shards."""

import random

from components.search.ranking import BestHits, Ranking


def test_a_query_never_holds_more_than_its_depth_and_ends_with_the_best_of_all_shards():
    draw, combine = random.Random(0), BestHits(5)
    shards = [[(draw.randrange(9), f"{shard}-{n}") for n in range(5)] for shard in range(24)]
    workers = [combine.create_accumulator() for _ in range(2)]
    for number, hits in enumerate(shards):
        score, name = hits[0]
        held = combine.add_input(workers[number % 2], Ranking(hits, {name: score}))
        assert len(held.hits) == 5
        workers[number % 2] = held

    ranking = combine.extract_output(combine.merge_accumulators(workers))
    assert ranking.hits == sorted((hit for hits in shards for hit in hits), reverse=True)[:5]
    assert ranking.scores == {hits[0][1]: hits[0][0] for hits in shards}
