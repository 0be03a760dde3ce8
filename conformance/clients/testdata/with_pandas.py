import unittest

import pandas as pd
import sqlalchemy as sa

from common import START, URL

engine = sa.create_engine(URL)


class Reflection(unittest.TestCase):
    def test_names(self):
        inspector = sa.inspect(engine)
        self.assertIn("public", inspector.get_schema_names())
        self.assertEqual(sorted(inspector.get_table_names()), ["freezers", "sites", "temps"])
        self.assertEqual(inspector.get_view_names(), ["warm"])
        self.assertIn("WITH HISTORY", inspector.get_view_definition("warm"))

    def test_columns(self):
        columns = sa.inspect(engine).get_columns("sites")
        self.assertEqual([(c["name"], str(c["type"]), c["nullable"], c["comment"]) for c in columns], [
            ("id", "INTEGER", False, None), ("name", "VARCHAR(20)", False, "as on the door"), ("opened", "DATE", True, None)])
        self.assertIn("2020-01-01", columns[2]["default"])

    def test_constraints(self):
        inspector = sa.inspect(engine)
        self.assertEqual(inspector.get_pk_constraint("temps")["constrained_columns"], ["freezer", "ts"])
        self.assertEqual([c["name"] for c in inspector.get_check_constraints("temps")], ["temps_temp_check"])
        self.assertEqual([c["column_names"] for c in inspector.get_unique_constraints("sites")], [["name"]])
        self.assertEqual([(k["constrained_columns"], k["referred_table"]) for k in inspector.get_foreign_keys("freezers")],
                         [(["site"], "sites")])
        self.assertEqual([(i["name"], i["column_names"]) for i in inspector.get_indexes("freezers")],
                         [("freezers_by_site", ["site", "volume"])])

    def test_query_through_reflected_tables(self):
        metadata = sa.MetaData()
        metadata.reflect(engine, views=True)
        warm, freezers, sites = (metadata.tables[name] for name in ("warm", "freezers", "sites"))
        query = (sa.select(sites.c.name, warm.c.answer_class, warm.c.channel_stats[0]["received"])
                 .select_from(freezers.join(sites).join(warm, warm.c.freezer == freezers.c.id)).order_by(warm.c.freezer))
        with engine.connect() as conn:
            self.assertEqual(conn.execute(query).all(), [("north", "certain", None), ("north", "candidate", 3)])


class Pandas(unittest.TestCase):
    def test_read_sql(self):
        frame = pd.read_sql("SELECT freezer, temp FROM temps WHERE temp > %(limit)s WITH HISTORY '40s' ENDING %(end)s ORDER BY freezer",
                            engine, params={"limit": -15, "end": START + pd.Timedelta("30s")})
        self.assertEqual(list(frame.answer_class), ["certain", "candidate"])
        self.assertEqual(list(frame.temp.fillna(0)), [-9.5, 0])

    def test_read_a_view_by_name(self):
        self.assertEqual(sorted(pd.read_sql_table("warm", engine).answer_class), ["candidate", "certain"])

    def test_bounds_of_a_float_are_floats(self):
        bounds = pd.json_normalize(pd.read_sql("SELECT value_bounds FROM warm WHERE freezer = 2", engine).value_bounds)
        self.assertEqual([repr(bound) for bound in bounds.temp[0]], ["-15.0", "30.0"])

    def test_to_sql_makes_and_replaces_a_table(self):
        frame = pd.DataFrame({"Whole Number": [1, 2], "ratio": [0.1, None], "label": ["it's", None], "flag": [True, False],
                              "at": pd.to_datetime(["2024-01-01 01:02:03", None], utc=True)})
        self.addCleanup(execute, "DROP TABLE IF EXISTS frame")
        for _ in range(2):
            frame.to_sql("frame", engine, if_exists="replace")
        back = pd.read_sql("frame", engine, index_col="index").sort_index().rename_axis(None)
        pd.testing.assert_frame_equal(back, frame)

    def test_to_sql_appends_to_a_stream(self):
        frame = pd.DataFrame({"freezer": 3, "ts": pd.date_range(START, periods=3000, freq="10s"), "temp": -18.5})
        self.addCleanup(execute, "DELETE FROM temps WHERE freezer = 3")
        frame.drop(index=[5, 6]).to_sql("temps", engine, if_exists="append", index=False)
        gaps = pd.read_sql("SELECT missing FROM lacuna.gaps WHERE channel ->> 'freezer' = '3' ORDER BY first_ts LIMIT 1", engine)
        self.assertEqual(list(gaps.missing), [2])


def execute(sql):
    with engine.begin() as conn:
        conn.execute(sa.text(sql))


unittest.main()
