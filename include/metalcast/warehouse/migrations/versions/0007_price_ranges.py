"""The price range that a feed sends with a close or quote, and large moves that lack one."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("observations", sa.Column("low", sa.Double))
    op.add_column("observations", sa.Column("high", sa.Double))
    op.create_table(
        "uncorroborated_prices",
        sa.Column("series_id", sa.Text, primary_key=True),
        sa.Column("price_date", sa.Date, primary_key=True),
    )
