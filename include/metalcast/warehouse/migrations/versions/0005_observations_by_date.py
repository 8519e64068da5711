"""An index by which a night finds recent prices, however many deliveries there have been."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_index("observations_by_date", "observations", ["series_id", "price_date"])
