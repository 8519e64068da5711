"""Why a period's spend is not final; and `bi_status` with a cap on uncertain sessions."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("spend_forecasts", sa.Column("detail", sa.Text, nullable=True))
