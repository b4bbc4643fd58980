"""Products, changeovers and each line's backlog. It only adds, so the release before can run on meanwhile."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, Integer, Text

from sightgate.adapters.migrations.columns import create, index, texts

revision = "5"
down_revision = "4"


def upgrade() -> None:
    create("products", "scope", **texts("line product recipe model base"), is_offered=Boolean)
    op.execute(
        "INSERT INTO products (scope, line, product, recipe, model, base, is_offered) "
        "SELECT line, line, '', recipe, model, base, TRUE FROM lines"
    )
    told = texts("product previous fault ordered_by")
    create("changeovers", "line", **told, is_done=Boolean, ordered_at=Double, turn=Integer)
    for table, name in (("journal", "product"), ("alerts", "product"), ("outbox", "line")):
        op.add_column(table, Column(name, Text, nullable=False, server_default=""))
    op.add_column("inspections", Column("product", Text, server_default=""))
    op.add_column("inspections", Column("unscored_since", Double))
    index("inspections", by_wait="unscored_since")
