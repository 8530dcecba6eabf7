"""How the prompt of an imported record compares with its item's. Results under unlike prompts are not comparable."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from hlv_assets.stats.anova import Cell, refusal
from hlv_assets.studies.cross_cot.imports.store import Imports
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.options.names import NLI, listed_in
from hlv_assets.studies.cross_cot.options.prompt_order import Order, completed, is_reordered, order_in

Prompts = dict[str, set[str]]
"""The prompts of each item's replicates, by its id, with their spacing made alike."""


def is_other_prompt(prompt: str | None, item: Item) -> bool:
    """Whether both prompts are known, and differ in more than their spacing."""
    return bool(prompt and item.prompt) and prompt != item.prompt and (prompt or "").split() != item.prompt.split()


def under_other_prompts(
    cells: Sequence[tuple[str, str, str]], imports: Imports, items: Sequence[Item]
) -> set[tuple[str, str, str]]:
    """The cells, as dataset, model and source, that were read under other prompts than their dataset's ANOVA is.

    That is under the project's prompts if those cells make a grid, and else under the prompts that most cells share.
    """
    own: dict[str, Prompts] = defaultdict(dict)
    for item in items:
        own[item.dataset][item.uid] = {" ".join(item.prompt.split())}
    found = set()
    for dataset, project in own.items():
        read = {Cell(*cell[1:]): _prompts_of(cell, imports, project) for cell in cells if cell[0] == dataset}
        kept = _read_under(project, read)
        if len(kept) < len(read) and refusal(kept):
            kept = max([kept, *(_read_under(prompts, read) for prompts in read.values())], key=len)
        found |= {(dataset, *cell) for cell in read if cell not in kept}
    return found


def _prompts_of(cell: tuple[str, str, str], imports: Imports, project: Prompts) -> Prompts:
    """A record without a prompt is taken to have the project's. So is every cell that was not imported."""
    if not (slots := imports.rows.get((cell[1], cell[2]))):
        return project
    found: Prompts = defaultdict(set)
    for (dataset, uid, _), number in slots.items():
        if dataset == cell[0] and uid in project:
            prompt = imports.prompts[number]
            found[uid] |= {" ".join(prompt.split())} if prompt else project[uid]
    return found


def _read_under(prompts: Prompts, read: dict[Cell, Prompts]) -> list[Cell]:
    return [cell for cell, own in read.items() if all(prompts.get(uid, texts) == texts for uid, texts in own.items())]


def has_other_order(prompt: str | None, options: Sequence[str], item: Item) -> bool:
    """Whether its letters stand for other ones of the item's options. `options` were the item's at the import."""
    if len(options) != len(item.options):
        return True
    if not prompt:
        return tuple(options) != item.options and sorted(options) == sorted(item.options)
    return is_other_prompt(prompt, item) and any(map(is_reordered, _orders(prompt, item)))


def has_other_options(prompt: str | None, item: Item) -> bool:
    """Whether a prompt offers other options than the item's, or the same in another order."""
    if not prompt or not is_other_prompt(prompt, item):
        return False
    orders, listed = list(_orders(prompt, item)), listed_in(prompt)
    if any(map(is_reordered, orders)):
        return True
    return bool(listed) and (len(listed) != len(item.options) or (bool(orders) and not any(map(completed, orders))))


def _orders(prompt: str, item: Item) -> Iterator[Order]:
    """The prompt's order of the item's options, under each set of names that they have."""
    if "".join(item.options) != item.letters:
        yield order_in(prompt, item.options)
    elif len(item.options) == len(NLI) and (order := completed(order_in(item.prompt, NLI))):
        yield order_in(prompt, tuple(NLI[n] for n in order))
    if len(listed := listed_in(item.prompt)) == len(item.options):
        yield order_in(prompt, tuple(listed))
