"""Add reason codes to the quarantine, and empty the cache, whose keys have changed."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    # The next validation fills in the other codes.
    op.add_column("quarantine", sa.Column("reason_code", sa.Text))
    op.execute(
        "UPDATE quarantine SET reason_code = 'rejected' WHERE reason = 'rejected by an operator'"
    )
    op.execute("DELETE FROM cache")
