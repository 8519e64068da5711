"""Spend settings and simulated prices that several test modules share."""

from tests.support.homes import LAST_DAY
from tests.support.spend_settings import configure_spend, make_market_prices

PRICES = make_market_prices()
BOOK_TEMPLATE = """
[spend]
currency = "{currency}"
budgets = {{ "2025" = {budget}, "2024-Q1" = 1 }}
[exposures.sheet]
series = "lme_zinc"
quantity = 400
quantities = {{ "2024-03" = 300, "2024-12" = 0 }}
pricing = "M-1"
premium = 230
hedges = [{{ from = "2024-02", to = "2024-10", quantity = 100, price = 2400 }}]
[exposures.cells]
series = "lme_lead"
quantity = 60
pricing = "M+1"
[exposures.locked]
series = "lme_zinc"
quantity = 10
hedges = [{{ from = "2020-01", to = "2030-12", quantity = 10, price = 2000 }}]
[exposures.plain]
series = "lme_zinc"
quantity = 7
"""
# The yearly cost in USD of the fully hedged exposure `locked`.
LOCKED_COST = 12 * 10 * 2000


def make_book(currency):
    return BOOK_TEMPLATE.format(currency=currency, budget=5600 * PRICES["lme_zinc"][LAST_DAY])


def make_exposure(exposure_id, series_id, quantity):
    return f'[exposures.{exposure_id}]\nseries = "{series_id}"\nquantity = {quantity}\n'


def run_with_book(home, book, prices=PRICES):
    """Configure `book`, import `prices` and run, with enough backtests for a monthly comparison."""
    home.configure("forecast", backtest_origins=25)
    configure_spend(home, book)
    home.load(prices)
    home.run()
    return home
