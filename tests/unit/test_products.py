import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightgate import SightgateError
from sightgate.recipe import make_recipe
from sightgate.rules.products import Changeover, doubt_of_product
from sightgate_station.lineup import check_setup

products, times = st.sampled_from("ab"), st.integers(0, 2)
changeovers = st.builds(Changeover, product=products, previous=products, is_done=st.booleans(), ordered_at=times)


@given(changeovers, times, st.none() | products, st.none() | products)
def test_a_frame_taken_since_an_order_is_judged_only_as_that_product_and_once_it_is_ready(order, at, named, of_part):
    doubt = doubt_of_product(order, captured_at=at, named=named, of_part=of_part)
    if at >= order.ordered_at or named:
        assert (doubt is None) == (order.is_done and {named, of_part} <= {None, order.product})
    else:
        assert (doubt is None) == (of_part == order.previous != order.product), "it needs a stamp from before the order"


def camera(**features):
    return {"cameras": {"top": {"genicam": "x", "features": features}}}


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (camera(Gain="2"), None),
        ({"product": "a"}, "a product of its own"),
        ({"product": None}, "a product of its own"),
        (camera(), "press:a and press:b differ in cameras"),
        ({"watch": "in", "outputs": {"opcua": {}}}, "differ in watch and outputs"),
        ({"trigger": {"every_seconds": 1}}, "differ in trigger"),
    ],
)
def test_products_share_their_lines_equipment(other, cause):
    first = {"line": "press", "product": "a"} | camera(Gain="1")
    recipes = [make_recipe(own, "test") for own in (first, first | {"product": "b"} | other)]
    if cause is None:
        check_setup(None, recipes, ())
    else:
        with pytest.raises(SightgateError, match=cause):
            check_setup(None, recipes, ())
