"""A browser tab on a report, beside the tables that the report was made from."""

from urllib.parse import urlencode

from hlv_assets.report.wording import estimate

VALUES = ".chart [aria-roledescription=value]"
_IS_SHOWN = "() => document.getElementById('view').dataset.shows === location.hash"


class Tab:
    def __init__(self, page, url, con):
        self.page, self.url, self.con, self.problems = page, url, con, []
        page.set_default_timeout(30_000)
        page.on("console", lambda message: self.problems.append(message.text))
        page.on("pageerror", lambda error: self.problems.append(error))
        page.on("dialog", lambda dialog: (self.problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith((url, "blob:", "data:")) or self.problems.append(sent.url))

    def show(self, view, **choices):
        self.page.goto(f"{self.url}#{urlencode({'view': view, **choices}, doseq=True)}")
        return self.settled()

    def settled(self):
        self.page.wait_for_function(_IS_SHOWN)
        return self

    def choose(self, label, value, within="#view"):
        self.page.locator(within).get_by_label(label, exact=True).select_option(value)
        return self.settled()

    def follow(self, text, within="main"):
        self.page.locator(within).get_by_role("link", name=text, exact=True).first.click()
        return self.settled()

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def attributes(self, selector, name):
        return self.page.locator(selector).evaluate_all("(all, name) => all.map((e) => e.getAttribute(name))", name)

    def values(self):
        """What the figure's marks say."""
        return self.attributes(VALUES, "aria-label")

    def rows(self, query, *parameters):
        return self.con.execute(query, parameters).fetchall()

    def column(self, query, *parameters):
        return [row[0] for row in self.rows(query, *parameters)]

    @property
    def models(self):
        return self.column("SELECT DISTINCT model FROM metrics WHERE dataset = 'mine' ORDER BY ALL")

    def scores(self, metric, mode, dataset="mine", table="metrics", **cell):
        """What a figure of the scores by step should say."""
        conditions = "".join(f" AND {name} = ?" for name in cell)
        query = f"FROM {table} WHERE dataset = ? AND probability_mode = ?{conditions} ORDER BY model, cot_source, step"
        rows = self.con.execute(query, [dataset, mode, *cell.values()]).df().to_dict("records")
        return [f"Reader: {r['model']}, {r['cot_source']}’s CoT, step {r['step']}: {estimate(r, metric)}" for r in rows]
