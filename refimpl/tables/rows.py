"""The rows under the header that are no data: the header again, remarks, subheadings, and true statistics."""

import re
from collections import Counter
from collections.abc import Callable
from math import isnan
from warnings import catch_warnings

import numpy as np

from refimpl.numerics.checks import Array, Mask
from refimpl.tables.cells import form_of, is_setting, plain, shape, tidy
from refimpl.tables.columns import read_column
from refimpl.tables.grid import Cells
from refimpl.tables.headers import Heading
from refimpl.tables.table import Column, Table, name_rows

STATISTIC, REMARK, REPEAT, SUBHEADING = "totals or statistics", "remarks", "the header again", "subheadings"
FOOTER_ROWS = 40  # only the last rows can be statistics of the whole table
UNNAMED_ROWS, LEAST_ABOVE = 3, 3  # how many of them may lack a name, and how many rows must stand above those
ROUNDING = 0.002  # a statistic of unrounded values differs from that of the values shown, by about this share


def _spread(x: Array) -> list[Array]:
    return [np.nanstd(x, 0, ddof=1), np.nanstd(x, 0)]


_TOTAL = "(sub)?total[es]?|sum|summe|gesamt|somme|suma|итого|合计|总计|小计"
_MEAN = "averages?|avg|mean|mittel(wert)?|durchschnitt|moyenne|m[eé]dia|promedio|среднее|平均值?|均值"
# The label of a statistic, and the values that it may have for each column of x.
STATISTICS: dict[str, Callable[[Array], list[Array]]] = {
    f"{_TOTAL}|{_MEAN}|[μø∑]|n|count": lambda x: [np.nansum(x, 0), np.nanmean(x, 0), np.isfinite(x).sum(0)],
    r"s\.?d|std|st(d|andard)?[. ]*dev(iation)?|σ|standardabweichung|[eé]cart[- ]type|标准差": _spread,
    "variance|var": lambda x: [sd**2 for sd in _spread(x)],
    r"c\.?o?\.?v|coefficient of variation": lambda x: [k * s / np.nanmean(x, 0) for s in _spread(x) for k in (1, 100)],
    r"median|^\d\d?%$|^q[123]$": lambda x: list(np.nanpercentile(x, [5, 10, 25, 50, 75, 90, 95], axis=0)),
    "min(imum)?|最小值": lambda x: [np.nanmin(x, 0)],
    "max(imum)?|最大值": lambda x: [np.nanmax(x, 0)],
    "range": lambda x: [np.nanmax(x, 0) - np.nanmin(x, 0)],
}
_LABELS = {re.compile(rf"(?i)(?<![\w/])({label})(?![\w/])"): values for label, values in STATISTICS.items()}
_ANY_LABEL = re.compile("|".join(label.pattern.removeprefix("(?i)") for label in _LABELS), re.IGNORECASE)
_NO_NAME = re.compile(rf"(?i)((grand|overall) )?({_TOTAL}|{_MEAN}|std|st(andard)?[. ]*dev(iation)?)( ?\(.*)?[.: ]*")
_REMARK = re.compile(r"(?i)[*†%]|#\D|//|(notes?|sources?|remarks?|comments?)\b|注|\W+$")


def only_data(table: Table, head: list[list[str]], ask: bool) -> tuple[Table, Column | None]:
    """The table without the rows that are no data, and the column that its subheadings make, if it has any."""
    body, notes = Body(table), list(table.notes)
    body.skip_words(head)
    body.skip_named_statistics(ask)
    body.skip_unnamed_statistics()
    if not body.skipped:
        return table, None
    for reason in dict.fromkeys(body.skipped[i] for i in sorted(body.skipped)):
        which = sorted(i for i in body.skipped if body.skipped[i] == reason)
        what = f"{name_rows(table.rows[which].tolist())}: {reason} ({body.texts(which[0])[0][:40]!r})"
        notes.append(f"made the column 'subheading' from {what}" if reason == SUBHEADING else f"skipped {what}")
    if not len(keep := np.flatnonzero(body.is_data)):
        raise ValueError("there are no rows of data under the header; --header gives its row")
    data = Table(tuple(column.take(keep) for column in table.columns), table.rows[keep], tuple(notes))
    if not (starts := sorted(i for i, reason in body.skipped.items() if reason == SUBHEADING)):
        return data, None
    titles = Cells.of(["", *(body.texts(i)[0] for i in starts)])
    return data, read_column(titles.take(np.searchsorted(starts, keep)), Heading("subheading"))


class Body:
    """The rows under the header, and why each that is no data is skipped."""

    def __init__(self, table: Table) -> None:
        self.columns, self.rows = table.columns, (rows := table.rows)
        self.numeric = [column for column in table.columns if column.holds_numbers]
        self.numbers = np.array([column.numbers for column in self.numeric]).reshape(-1, len(rows)).T
        self.counts = np.isfinite(self.numbers).sum(axis=1)  # of numbers, and 0 in a row that is skipped
        self.after_gap = np.append(False, rows[1:] > rows[:-1] + 1)
        self.is_data = np.ones(len(rows), dtype=bool)
        self.skipped: dict[int, str] = {}

    def _skip(self, i: int, reason: str) -> None:
        self.skipped[i], self.is_data[i], self.counts[i] = reason, False, 0

    def texts(self, i: int) -> list[str]:
        return [text for column in self.columns if (text := tidy(column.cells[i]))]

    def skip_words(self, head: list[list[str]]) -> None:
        """The rows that repeat the header, or hold a setting, a remark or a subheading."""
        names = [list(filter(None, row)) for row in head]
        starts = {form_of(row[0]) for row in names if row}
        has_stray = np.any([column.words for column in self.numeric], axis=0)
        suspects = (self.counts == 0) | has_stray if self.numeric else self.after_gap.copy()
        suspects |= self.columns[0].cells.where(lambda text: text in starts or text.endswith(":"))
        if not suspects.any():
            return
        for i in np.flatnonzero(suspects).tolist():
            if (texts := self.texts(i)) in names:
                self._skip(i, REPEAT)
            elif is_setting(texts) and self.counts[i] < min(2, len(self.numeric)):
                self._skip(i, REMARK)
        if self.numeric:
            self._skip_sentences(has_stray)

    def _skip_sentences(self, has_stray: Mask) -> None:
        """A row without numbers is a remark or a subheading, unless it looks like a mix that has no values yet."""
        last = int(np.flatnonzero(self.counts).max(initial=0))
        shapes: dict[int, set[str]] = {}  # of the labels in the rows of data
        for i in np.flatnonzero(self.is_data & (self.counts == 0)).tolist():
            texts, j = self.texts(i), next((j for j, column in enumerate(self.columns) if column.words[i]), None)
            if j is None:
                continue
            self._refuse_second_table(i, last)
            if j not in shapes:
                labels = self.columns[j].cells.take(self.columns[j].words & (self.counts > 0))
                shapes[j] = {shape(tidy(label)) for label in set(labels)}
            lone_name = not has_stray[i] and (i > last or len(self.columns) == 2)
            lone_stray = len(texts) == len(self.columns) and len(self.numeric) == 1
            is_mix = shape(texts[0]) in shapes[j] or (len(texts[0].split()) < 3 and (lone_name or lone_stray))
            if _REMARK.match(texts[0]) or self.after_gap[last + 1 : i + 1].any():
                self._skip(i, REMARK)
            elif not is_mix and (i > last or len(texts) == 1):
                self._skip(i, REMARK if i > last else SUBHEADING)

    def _refuse_second_table(self, i: int, last: int) -> None:
        """Names after an empty row and perhaps a title, over rows of numbers that are no statistics."""
        gaps = [k for k in range(max(1, i - 2), i + 1) if self.after_gap[k]]
        names = {column.cells[i] for column in self.numeric if column.words[i]}
        if gaps and i < last and len(names) > 1 and not _ANY_LABEL.search(self.texts(i + 1)[0]):
            raise ValueError(
                f"another table seems to start at row {self.rows[i]}; "
                f"choose one with --last-row {self.rows[gaps[-1] - 1]} or --header {self.rows[i]}"
            )

    def skip_named_statistics(self, ask: bool) -> None:
        """`Average` may also be a grade of quality, so most rows of one name must be that statistic."""
        if not (labels := self._labels()):
            return
        true = self._true_statistics(labels)
        uses, hits = Counter(labels.values()), Counter(labels[i] for i in true)
        footer = max(LEAST_ABOVE, np.flatnonzero(self.counts)[-1] - len(STATISTICS))
        for i, label in labels.items():
            mostly = 2 * hits[label] > uses[label]
            suspect = mostly or (uses[label] == 1 and i >= footer)
            if mostly and i in true:
                self._skip(i, STATISTIC)
            elif ask and suspect and _NO_NAME.fullmatch(label) and plain(self.texts(i)[0]) == label:
                raise ValueError(
                    f"row {self.rows[i]} is called {label!r}, but its numbers are no such statistic of the rows above; "
                    f"give --last-row {self.rows[i - 1]} to stop before it, or --last-row {self.rows[-1]} to keep it"
                )

    def _labels(self) -> dict[int, str]:
        """The rows with numbers that bear the name of a statistic. A name that most rows bear is a category."""
        labels: dict[int, str] = {}
        for column in [column for column in self.columns[::-1] if np.count_nonzero(column.words)]:
            named = column.cells.where(lambda text: _ANY_LABEL.search(plain(text)))
            if column is not self.columns[0] or column.holds_numbers:  # among names, 25% is no number
                named &= column.words
            if len(rows := np.flatnonzero(named & (self.counts > 0))):
                uses = Counter(texts := list(map(plain, column.cells.take(rows))))
                found = zip(rows.tolist(), texts, strict=True)
                labels |= {i: text for i, text in found if 2 * uses[text] <= len(self.rows)}
        return labels

    def _true_statistics(self, labels: dict[int, str]) -> set[int]:
        """Of the rows since the last such row, of the last block, or near the end of the whole table."""
        is_data = self.is_data.copy()
        blocks = np.flatnonzero(self.after_gap | ~np.roll(is_data, 1))
        true, tried = set[int](), Counter[str]()
        top = previous = 0
        for i, label in sorted(labels.items()):
            top, previous = previous if previous < i else top, i + 1
            tried[shape(label)] += 1
            if tried[shape(label)] - 2 * len(true) > FOOTER_ROWS:
                continue  # so many misses are a category, such as 42.5 N
            tops = {top, max([top, *blocks[: blocks.searchsorted(i)][-1:]])}
            tops |= {0} if i >= len(self.rows) - FOOTER_ROWS else set()
            if any(self._is_statistic(i, self.numbers[k:i][is_data[k:i]], label) for k in tops):
                true.add(i)
                is_data[i] = False
        return true

    def _is_statistic(self, i: int, block: Array, label: str) -> bool:
        """Each number may also repeat a value that the whole block shares, such as its recipe."""
        if not len(block) or (np.all(np.ptp(np.nan_to_num(block), axis=0) == 0) and not _NO_NAME.fullmatch(label)):
            return False  # a repeated row equals its own maximum
        with catch_warnings(action="ignore"):  # of columns without numbers
            values = [x for pattern, values in _LABELS.items() if pattern.search(label) for x in values(block)]
        shared = np.where((block == block[0]).all(axis=0), block[0], np.nan)
        return self._matches(i, np.array([*values, shared]))

    def skip_unnamed_statistics(self) -> None:
        """A sum stands out by its size. The centre of a designed experiment is a mean too, so one must stand apart."""
        first, rows = self.columns[0], np.flatnonzero(self.counts[LEAST_ABOVE:])[-UNNAMED_ROWS:] + LEAST_ABOVE
        if not len(rows):
            return
        largest = np.fmax.reduce(abs(self.numbers[: min(rows[0], FOOTER_ROWS)]))
        for i, large in zip(rows.tolist(), (abs(self.numbers[rows]) / 2 > largest).any(axis=1), strict=True):
            unlabelled = isnan(first.numbers[i]) and (first.holds_numbers or not first.words[i])
            named_as_a_mix = first.words[i] and shape(first.cells[i]) == shape(first.cells[0])
            apart = (unlabelled and self.counts[i] > 1) or (self.after_gap[i] and not named_as_a_mix)
            if apart or (large and self.counts[i] > 1):
                block = self.numbers[:i][self.is_data[:i]]
                with catch_warnings(action="ignore"):
                    means = [np.nanmean(block, 0), *([] if self.is_data[i - 1] else _spread(block))] if apart else []
                if any(self._matches(i, values[None]) for values in [np.nansum(block, 0), *means]):
                    self._skip(i, STATISTIC)

    def _matches(self, i: int, values: Array) -> bool:
        """Whether each of a row's numbers is one of its column's values, as rounded for display."""
        shown = np.isfinite(self.numbers[i])
        row = self.numbers[i, shown]
        step = 10.0 ** -np.array([len(np.format_float_positional(x, 10).partition(".")[2]) for x in row])
        return bool((abs(values[:, shown] - row) <= 0.51 * step + ROUNDING * abs(row)).any(axis=0).all())
