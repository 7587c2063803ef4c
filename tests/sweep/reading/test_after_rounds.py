import sweep
from sweep.reading.records import ReadingStudy
from sweep.reading.tables import table


def test_people_read_the_pairs_that_all_chosen_strategies_have(
    tiny, until_decided, client, tmp_path
):
    axes = {"axes.iteration": 3, "axes.observer": "vs", "until.max_locations": 110}
    study = tiny(until_decided | axes | {"reading.displayed": True, "until.margin": 0.01})
    results = sweep.submit(study, tmp_path / "sweep", client=client).result()
    assert results.dropped.any()
    (tmp_path / "protocol.toml").write_text('sweep = "sweep"\nreaders = 1\nscale = ["No", "Yes"]')
    with ReadingStudy.opened(sweep.prepare_reading(tmp_path / "protocol.toml")) as frozen:
        images = table(frozen, "models").groupby("strategy").size()
    assert images.tolist() == [2 * results.n_pairs.min().item()] * 3
