"""Queries on a rendered page that several test modules share."""

# A script that lists the elements that are hidden, or overflow their card or the viewport.
FIND_CLIPPED_ELEMENTS = """() => [...document.querySelectorAll(
    "td, h2, h3, p, li, dd, code, .plot text, .plot path, .plot circle, .dates span:nth-child(odd)"
)].filter(node => {
    const box = node.getBoundingClientRect();
    const card = (node.closest(".card, .issue") ?? document.body).getBoundingClientRect();
    const right = Math.min(card.right, innerWidth);
    return !node.checkVisibility() || box.left < card.left || box.right > right;
}).map(node => node.outerHTML.slice(0, 120))"""


def read_table_cells(page, selector):
    """Return the cell texts of each body row under `selector`, keyed by the row's first cell."""
    rows = page.locator(f"{selector} tbody tr").all_inner_texts()
    return {first: rest for first, *rest in (row.split("\t") for row in rows)}
