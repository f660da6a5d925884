"""A table's order, which is kept row by row, and how it words a span."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cockpit.protocol.views import Column, Row
from cockpit.ui.widgets import table_model as rows_module
from cockpit.ui.widgets.row_filter import matcher
from cockpit.ui.widgets.table_model import TableModel
from cockpit.util.text import kubectl_age

keys = st.sampled_from("abcdefgh")
changes = st.dictionaries(
    keys, st.none() | st.tuples(st.sampled_from(["x", "Y", "xy"]), st.sampled_from(["ok", "bad"]))
)


@given(
    st.lists(changes, max_size=6),
    st.booleans(),
    st.booleans(),
    st.sampled_from(["", "x", "^y"]),
    st.sampled_from([2, 200]),
)
def test_any_run_of_changes_leaves_the_order_that_a_fresh_sort_gives(batches, descending, faults, query, few):
    rows, truth = TableModel(), {}
    rows.columns, rows.sort, rows.descending, rows.faults, rows.query = [Column("A")], "A", descending, faults, query
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows_module, "_FEW", few)
        for batch in batches:
            truth = {key: each for key, each in (truth | batch).items() if each}
            changed = [Row(key, key, [each[0]], each[1]) for key, each in batch.items() if each]
            rows.apply(changed, [key for key, each in batch.items() if not each])
    matching = {"": ("x", "Y", "xy"), "x": ("x", "xy"), "^y": ("Y",)}[query]
    shown = sorted(key for key, (cell, health) in truth.items() if cell in matching and (health == "bad" or not faults))
    assert rows.order == sorted(shown, key=lambda key: truth[key][0].lower(), reverse=descending)


@given(st.lists(st.tuples(changes, st.integers(0, 2)), max_size=6), st.sampled_from(["x", "^y", "-f a"]))
def test_changes_amid_a_long_filter_leave_what_filtering_at_once_gives(steps, query):
    rows = TableModel()
    rows.columns, rows.sort = [Column("A")], "A"
    rows.apply([Row(key, key, ["xy"]) for key in "abcdefgh"])
    rows.query = query
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows_module, "_SLICE", 1)
        rows.refilter(0)
        assert rows.filtering
        for batch, slices in steps:
            changed = [Row(key, key, [each[0]], each[1]) for key, each in batch.items() if each]
            rows.apply(changed, [key for key, each in batch.items() if not each])
            for _ in range(slices):
                rows.filter_on(0)
        rows.filter_on()
    in_slices = list(rows.order)
    rows.arrange()
    assert in_slices == rows.order


def test_the_selection_waits_for_a_long_filter_to_reach_it():
    rows = TableModel()
    rows.columns, rows.sort = [Column("A")], "A"
    rows.apply([Row(str(number), "", [f"{number:04}"]) for number in range(2000)])
    rows.select(1991)
    rows.query = "1$"
    rows.refilter(0)
    assert (rows.filtering, rows.selected, rows.order[:2]) == (True, "1991", ["1", "11"])
    rows.filter_on()
    assert (rows.filtering, rows.selected, rows.index) == (False, "1991", 199)


def test_a_fuzzy_filter_takes_the_letters_of_a_name_in_order():
    rows = TableModel()
    rows.columns, rows.query = [Column("A")], "-f shCkt"
    names = {"checkout": "shop", "cart": "shop", "tkc": "shop", "checkout-2": "dev"}
    rows.apply([Row(name, name, ["shop checkout"], args={"namespace": place}) for name, place in names.items()])
    assert rows.order == ["checkout"]


cells = st.sampled_from([None, 0, 2, 1.5, (2, 7), "a", "B"])


@given(st.lists(st.tuples(st.sampled_from("pq"), cells), max_size=8), st.booleans(), st.sampled_from(["A", None]))
def test_twins_and_mixed_cells_sort_alike_one_by_one_and_all_at_once(found, descending, sort):
    rows = TableModel()
    rows.columns, rows.sort, rows.descending = [Column("A")], sort, descending
    for number, (name, cell) in enumerate(found):
        rows.apply([Row(str(-number), name, [cell])])
        if number == 3:
            rows.arrange()
    rows.apply([Row("0", "r", [1])], ["-1"])  # one renamed and one gone, since the names were last put in order
    one_by_one = list(rows.order)
    rows.arrange()
    assert rows.order == one_by_one
    assert [rows.position(key) for key in rows.order] == list(range(len(rows.all)))


@pytest.mark.parametrize("lowered", [False, True])
@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("WEB", "a"),
        (r"10\.0", "a"),
        ("10.0", "ab"),
        ("^db|web", "ab"),
        ("w.*1$", "a"),
        ("!w.*1$", "b"),
        ("(x", "b"),
        ("webs?", "a"),
        ("web+|db", "ab"),
        ("!", "ab"),
        ("-f wB1", "a"),
        ("-f d(x", "b"),
        ("-f ]^-", ""),
    ],
)
def test_a_filter_is_a_regular_expression_in_any_case(query, found, lowered):
    texts, accepts = {"a": "Web 10.0.0.1", "b": "DB 1000 (X"}, matcher(query, lowered=lowered)
    assert "".join(key for key, text in texts.items() if accepts(text.lower() if lowered else text)) == found


@given(st.lists(st.text("aB ", max_size=2), min_size=2, max_size=4), st.text("ab ", max_size=8))
def test_words_with_anything_between_match_as_the_pattern_does(words, text):
    pattern = ".*".join(words)
    assert bool(matcher(pattern, lowered=True)(text)) == bool(re.search(pattern, text, re.IGNORECASE))


def test_ages_are_worded_as_kubectl_words_them():
    day = 86400
    spans = {119: "119s", 120: "2m", 330: "5m30s", 600: "10m", 10799: "179m", 11100: "3h5m", 28800: "8h"}
    spans |= {2 * day: "2d", 3 * day + 3600: "3d1h", 8 * day + 3600: "8d", 731 * day: "2y1d", 3000 * day: "8y"}
    assert {seconds: kubectl_age(seconds) for seconds in spans} == spans


def test_new_figures_for_every_row_do_not_sort_the_table_again():
    rows = TableModel()
    rows.columns, rows.sort = [Column("A"), Column("CPU", "cores")], "A"
    rows.apply([Row(str(number), "", [-number, 0]) for number in range(1000)])
    order = rows.order
    rows.apply([Row(str(number), "", [-number, 5]) for number in range(1000)])
    assert rows.order is order
    assert rows.current.cells == [-999, 5]
