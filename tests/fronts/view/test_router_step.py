"""The step that shows a mixture's routing, against tests/reference/make_experts.py's record."""

import numpy as np
import pytest
from safetensors.numpy import load_file
from viewer_tab import numbers

pytestmark = pytest.mark.browser


def test_each_token_shows_its_experts(fixtures, live, visit):
    file = load_file(fixtures.parent / "expected/hooks/experts.safetensors")
    weights = file["olmoe/expert_weights"]
    url = live("--ids", ",".join(map(str, file["olmoe/ids"])), "-m", fixtures / "olmoe")
    tab = visit(url, view="steps", layer=0, head=0, query=4)
    chosen = np.flatnonzero(weights[4])
    assert f"goes to experts {chosen[0]}, {chosen[1]}." in tab.page.inner_text("#router")
    assert (
        tab.page.locator(
            "#router g > rect[shape-rendering], #router g > rect[rx='2'][fill]"
        ).count()
        == 14
    )

    tab.page.focus("#router .surface")
    tab.page.keyboard.press("ArrowUp")
    tab.page.keyboard.press("ArrowDown")
    shown = numbers(tab.page.inner_text(".tooltip").splitlines()[-1])
    assert shown == [pytest.approx(weights[4, chosen[0]], abs=1e-4)]
