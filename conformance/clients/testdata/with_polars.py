import sys
import unittest

import pandas as pd
import polars as pl
import sqlalchemy as sa

from common import URL

engine = sa.create_engine(URL.replace("postgresql:", "postgresql+psycopg2:"))

# The bounds mix whole numbers with fractions, within a row and across rows. Some lack a side, and some allow NULL.
QUERY = """
SELECT freezer, avg(temp), avg(temp::numeric) AS exactly, max(temp) FILTER (WHERE temp > 0.5) AS thawed, sum(1 / temp) AS unbounded, count(*) FILTER (WHERE temp > 0)
FROM temps GROUP BY 1, ts < '2024-01-01 00:00:40Z' WITH HISTORY '50s' ENDING '2024-01-01 00:00:40Z' ORDER BY 1, 2
"""
AVERAGES = [None, [-40.0, 30.0], [-26.0, -8.5], [-40.0, 30.0]]


class Bounds(unittest.TestCase):
    def test_polars(self):
        with engine.connect() as connection:
            bounds = pl.read_database(QUERY, connection)["value_bounds"]
        self.assertEqual(bounds.struct.field("avg").to_list(), AVERAGES)
        self.assertEqual(bounds.struct.field("exactly").to_list(), AVERAGES)
        self.assertEqual(bounds.struct.field("thawed")[1].to_list(), [0.5, 30.0, None])
        self.assertEqual(bounds.struct.field("count").dtype, pl.List(pl.Int64))

    def test_polars_with_several_channels_to_blame(self):
        query = "SELECT max(temp) FROM temps WITH HISTORY '40s' ENDING '2024-01-01 00:00:40Z'"
        with engine.connect() as connection:
            stats = pl.read_database(query, connection)["channel_stats"][0]
        self.assertEqual([channel["measures"]["temp"]["max"] for channel in stats], [-21, -9.5])

    def test_pandas(self):
        frame = pd.read_sql(QUERY, engine)
        self.assertEqual([bounds and bounds["avg"] for bounds in frame.value_bounds], AVERAGES)


unittest.main(argv=sys.argv[:1])
