import numpy as np
import pytest
import torch

from planner.errors import InputError
from planner.model import SHIPPED, load_model, save_model
from tests.prediction.tiny import model_file
from tests.results.flown import fly

RELEASED_DIGEST = "52374a6acec36a23"  # stored runs name it, and resume only with the same


def edited(source, out, edit):
    content = torch.load(source, weights_only=True)
    edit(content)
    torch.save(content, out)
    return out


def test_the_shipped_model_keeps_its_digest_and_has_a_cost_map():
    assert load_model().digest == RELEASED_DIGEST and load_model().cost_map is not None


def test_a_file_of_the_first_release_opens_and_flies_the_papers_search(tmp_path):
    shipped = torch.load(SHIPPED, weights_only=True)
    parts = {name: shipped[name] for name in ("weights", "primitives", "habits", "self_played", "card")}
    torch.save({"kind": "planner model", "format": 1, **parts}, file := tmp_path / "old.pt")
    assert (load_model(file).digest, load_model(file).cost_map) == (RELEASED_DIGEST, None)
    fly(tmp_path / "run", model=file, search="paper", sims=2, episodes=2, time_limit=20)


@pytest.mark.parametrize(("kind", "version"), [(None, 1), ("social", 2)])
def test_a_model_is_saved_whole_in_the_oldest_format_that_holds_it(kind, version, tmp_path):
    model = load_model(kind and model_file(kind))
    save_model(model, file := tmp_path / "copy.pt")
    assert (torch.load(file, weights_only=True)["format"], load_model(file).digest) == (version, model.digest)
    np.testing.assert_array_equal(load_model(file).cost_map, model.cost_map)


@pytest.mark.parametrize(
    "edit",
    [
        lambda content: content.pop("cost_map"),
        lambda content: content["cost_map"].neg_(),
        lambda content: content["weights"].pop("design.kernel"),
        lambda content: content["weights"].pop("members.0.integrals"),
        lambda content: content["weights"]["design.channels"].fill_(4096),
        lambda content: content["weights"]["design.step_s"].fill_(0),
        lambda content: content["weights"]["design.reach_km"].fill_(0),
    ],
)
def test_a_path_model_whose_parts_do_not_fit_is_refused(edit, tmp_path):
    with pytest.raises(InputError, match=r"bad\.pt: the model is damaged"):
        load_model(edited(model_file("tcn"), tmp_path / "bad.pt", edit))
