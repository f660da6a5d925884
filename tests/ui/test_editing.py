"""Reading what an operator saved in their editor."""

import pytest

from cockpit.errors import CockpitError
from cockpit.ui.editing import _read


def test_an_impossible_date_is_named_and_the_edit_can_go_on():
    with pytest.raises(CockpitError, match=r"not valid YAML: month must be .* go on with your edit"):
        _read("since: 2026-13-45\n")
