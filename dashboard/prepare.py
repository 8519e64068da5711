"""Set up the admin user, dashboard and database. Run in Superset's environment at each start."""

import os
from pathlib import Path

import yaml
from flask import g
from superset.app import create_app
from superset.extensions import appbuilder, db, security_manager

BUNDLE = Path(__file__).with_name("bundle")
DATABASE, DASHBOARD = "databases/metalcast.yaml", "dashboards/metalcast.yaml"


def set_up_admin(password):
    appbuilder.add_permissions(update_perms=True)
    security_manager.sync_role_definitions()
    if admin := security_manager.find_user("admin"):
        security_manager.reset_password(admin.id, password)
        return admin
    role = security_manager.find_role("Admin")
    return security_manager.add_user("admin", "Admin", "", "admin@localhost", role, password)


def import_dashboard(warehouse_url):
    """Import the dashboard only if it is absent, so that edits survive a restart."""
    # Superset's models can be imported only once it has an app.
    from superset.commands.dashboard.importers.v1 import ImportDashboardsCommand
    from superset.models.core import Database
    from superset.models.dashboard import Dashboard

    files = {
        str(path.relative_to(BUNDLE)): path.read_text("utf-8") for path in BUNDLE.rglob("*.yaml")
    }
    database, dashboard = (yaml.safe_load(files[name]) for name in (DATABASE, DASHBOARD))
    if not db.session.query(Dashboard).filter_by(uuid=dashboard["uuid"]).count():
        files[DATABASE] = yaml.safe_dump(database | {"sqlalchemy_uri": warehouse_url})
        ImportDashboardsCommand(files).run()
    stored = db.session.query(Database).filter_by(uuid=database["uuid"]).one()
    stored.set_sqlalchemy_uri(warehouse_url)
    db.session.commit()


with create_app().app_context():
    g.user = set_up_admin(os.environ["SUPERSET_ADMIN_PASSWORD"])
    import_dashboard(os.environ["SUPERSET_WAREHOUSE_URL"])
