"""Lets `status` and retention do without reading every instance."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_index(
        "ix_instances_fresh_path", "instances", ["fresh", "path"], sqlite_where=sa.text("fresh = 0")
    )
    op.create_table(
        "instance_tally",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("total", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_instance_tally"),
    )
    op.execute("INSERT INTO instance_tally (total) SELECT count(*) FROM instances")
    for change, sign in (("INSERT", "+"), ("DELETE", "-")):
        op.execute(
            f"CREATE TRIGGER instances_tally_{change.lower()} AFTER {change} ON instances "
            f"BEGIN UPDATE instance_tally SET total = total {sign} 1; END"
        )
