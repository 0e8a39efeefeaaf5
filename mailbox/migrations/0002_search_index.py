from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from agentmail.mailbox.search.engines import ENGINES


def create(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in ENGINES[editor.connection.vendor].create:
        editor.execute(statement, None)


def drop(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    editor.execute("DROP TABLE search_index")


class Migration(migrations.Migration):
    dependencies = [("mailbox", "0001_initial")]
    operations = [migrations.RunPython(create, drop)]
