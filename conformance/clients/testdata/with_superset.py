"""Drives Superset through its REST API, as its pages do. The first argument is a directory for its own data."""
import os
import sys
import unittest

import sqlalchemy as sa

from common import URL

HOME = sys.argv[1]
with open(f"{HOME}/config.py", "w") as config:
    config.write(f"SECRET_KEY = {os.urandom(24).hex()!r}\nWTF_CSRF_ENABLED = False\nTALISMAN_ENABLED = False\nLOG_LEVEL = 'ERROR'\n")
os.environ.update(SUPERSET_HOME=HOME, SUPERSET_CONFIG_PATH=f"{HOME}/config.py")

from superset.app import create_app  # It reads those variables.

app = create_app()
with app.app_context():
    from flask_appbuilder import Model
    from superset import appbuilder, db, security_manager

    Model.metadata.create_all(db.engine)
    appbuilder.add_permissions(update_perms=True)
    security_manager.sync_role_definitions()
    security_manager.add_user("admin", "An", "Admin", "admin@example.com", security_manager.find_role("Admin"), "admin")

client = app.test_client()


def post(path, **body):
    response = client.post(f"/api/v1/{path}", json=body)
    if response.status_code >= 300:
        raise RuntimeError(response.text)
    return response.json


client.environ_base["HTTP_AUTHORIZATION"] = "Bearer " + post("security/login", username="admin", password="admin", provider="db")["access_token"]

# Freezer 1 goes on reporting after second 30, and freezer 2 is dead from then on.
with sa.create_engine(URL).begin() as connection:
    connection.execute(sa.text("""
        INSERT INTO temps VALUES (1, '2024-01-01 00:00:40Z', -20), (1, '2024-01-01 00:00:50Z', -20);
        CREATE VIEW readings AS SELECT freezer, ts, temp FROM temps WITH HISTORY ALL"""))

DATASET = post("dataset/", database=post("database/", database_name="lacuna", sqlalchemy_uri=URL)["id"], schema="public", table_name="readings")["id"]
COUNT = {"expressionType": "SIMPLE", "aggregate": "COUNT_DISTINCT", "column": {"column_name": "freezer"}, "label": "freezers"}
WARM = {"col": "temp", "op": ">", "val": -15}


def metric(label, sql):
    return {"expressionType": "SQL", "sqlExpression": sql, "label": label}


def between(start, end):
    return {"col": "ts", "op": "TEMPORAL_RANGE", "val": f"2024-01-01T00:{start} : 2024-01-01T00:{end}"}


def chart(**query):
    """Returns the rows that a chart is drawn from. Like Superset's pages, it sorts by the first metric and sets a limit."""
    query.update(row_limit=10000, orderby=[[query["metrics"][0], False]])
    return post("chart/data", datasource={"id": DATASET, "type": "table"}, queries=[query])["result"][0]["data"]


class Charts(unittest.TestCase):
    def test_a_line_with_its_band(self):
        axis = {"columnType": "BASE_AXIS", "expressionType": "SQL", "sqlExpression": "ts", "label": "ts", "timeGrain": "PT1M"}
        rows = chart(columns=[axis], filters=[between("00:00", "02:00"), {"col": "freezer", "op": "IN", "val": [2]}], metrics=[
            metric("avg", "AVG(temp)"), metric("low", "lower_bound(AVG(temp))"), metric("high", "upper_bound(AVG(temp))"), metric("known", "coverage(temp)")])
        self.assertEqual([[row[name] and round(row[name], 2) for name in ("avg", "low", "high", "known")] for row in sorted(rows, key=lambda row: row["ts"])],
                         [[-21.33, -30.67, 4.33, 0.5], [None, -40, 30, 0]])

    def test_an_alarm_tile_shows_the_dead_sensor(self):
        self.assertEqual(chart(columns=["answer_class"], metrics=[COUNT], filters=[between("00:30", "01:00"), WARM]),
                         [{"answer_class": "candidate", "freezers": 1}])
        rows = chart(columns=["answer_class", "freezer"], metrics=[metric("count", "COUNT(*)")], filters=[between("00:00", "01:00"), WARM])
        self.assertEqual(rows, [{"answer_class": "candidate", "freezer": 2, "count": 3}, {"answer_class": "certain", "freezer": 1, "count": 1}])

    def test_a_tile_with_no_label_fails_and_does_not_show_0(self):
        with self.assertRaisesRegex(RuntimeError, "Add answer_class"):
            chart(metrics=[COUNT], filters=[between("00:30", "01:00"), WARM])


unittest.main(argv=sys.argv[:1])
