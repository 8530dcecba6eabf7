// A table that scrolls in its frame, while its headings, its rows' names and its verdicts stay in view.

/** The share of a frame's width that the columns which stay may take. */
const MOST_KEPT = 0.5;

/** A table whose chosen metric comes before the other `metrics`, be they its columns or its rows. */
function withMetricFirst(shown, metric, metrics) {
  const { columns } = shown;
  const order = columns.map((_, place) => place);
  if (columns.includes(metric)) order.splice(columns.findIndex((name) => metrics.includes(name)), 0, ...order.splice(columns.indexOf(metric), 1));
  const arranged = (values) => order.map((place) => values[place]);
  const rows = shown.rows.toSorted((a, b) => (b.metric === metric) - (a.metric === metric));
  return { ...shown, headings: arranged(shown.headings), numeric: arranged(shown.numeric), rows: rows.map((row) => ({ ...row, cells: arranged(row.cells) })) };
}

/** The columns of text at the left stay there, as far as they leave room for the others. */
function keepInView(frame, numeric) {
  // All is measured first, since each measurement after a change would lay the whole table out again.
  const [room, rows] = [MOST_KEPT * frame.clientWidth, [...frame.querySelectorAll("tr")]];
  const widths = [...rows[0].cells].slice(0, Math.max(numeric.indexOf(true), 1)).map((heading) => heading.getBoundingClientRect().width);
  let left = 0;
  widths.forEach((width, column) => {
    const isKept = left + width <= room;
    for (const { cells } of rows) {
      cells[column].classList.toggle("kept", isKept);
      cells[column].style.left = isKept ? `${left}px` : "";
    }
    left += width;
  });
}

/** The note of a figure above the table is not repeated. */
function table({ title, about, note, headings, numeric, rows, csv, tex }, fileName, figureAbove) {
  const kind = (text, column) => (numeric[column] ? "n" : text.length > 40 ? "long" : "short");
  const head = make("tr", headings.map((heading, column) => make(numeric[column] ? "th.n" : "th", { scope: "col" }, heading)));
  const body = rows.map(({ cells, link }) => make("tr", cells.map((text, column) =>
    make(`td.${kind(text, column)}`, link?.column === column ? make("a", { href: elsewhere(link.to) }, text) : text))));
  const frame = make("div.scroll", { tabindex: 0, role: "region", "aria-label": title }, make("table", make("thead", head), make("tbody", body)));
  const size = make("p.note.size");
  const describe = () => {
    const more = frame.scrollHeight > frame.clientHeight + 1 ? ", which scroll" : "";
    size.textContent = `${about ? `${about[0].toUpperCase()}${about.slice(1)}. ` : ""}${count(rows.length, "row")}${more}.`;
  };
  describe();
  new ResizeObserver(() => frame.isConnected && (describe(), keepInView(frame, numeric))).observe(frame);
  const ownNote = note?.replace(figureAbove?.note ?? "", "").trim();
  return make(
    "div.table.explained",
    make("h3", figureAbove ? `Table: ${title}` : title),
    size,
    frame,
    ownNote && make("p.note", ownNote),
    csv && downloads("whole table", fileName, [["CSV", "csv", () => csv], ["LaTeX", "tex", () => tex]]),
  );
}
