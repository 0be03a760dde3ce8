package kmon

import (
	"testing"
	"time"
)

// Freezers 1 and 2 are in the north, and 3 is in the south. Nobody watches 4.
const bySite = temps + `WITH (heartbeat = '1h'); INSERT INTO temps SELECT generate_series(1, 4), now() - interval '2 min', -20;
	CREATE TABLE freezers (id int PRIMARY KEY, site text); INSERT INTO freezers VALUES (1, 'north'), (2, 'north'), (3, 'south');
	CREATE TABLE sites (name text PRIMARY KEY, region text); INSERT INTO sites VALUES ('north', 'hills'), ('south', 'coast');`

func TestInstanceWaitsForItsOwnChannelsOnly(t *testing.T) {
	alerts := map[string]struct{ query, labels string }{
		"joined":    {"SELECT site FROM temps JOIN freezers ON id = freezer GROUP BY site HAVING max(temp) > -15", "{site=north}"},
		"lefty":     {"SELECT site FROM temps LEFT JOIN freezers ON id = freezer GROUP BY site HAVING max(temp) > -15", "{site=north}"},
		"padded":    {"SELECT site FROM freezers LEFT JOIN temps ON id = freezer GROUP BY site HAVING max(temp) > -15", "{site=north}"},
		"chained":   {"SELECT region FROM sites, temps, freezers WHERE id = freezer AND site = name AND temp > -15 GROUP BY region", "{region=hills}"},
		"subquery":  {"SELECT DISTINCT site FROM freezers WHERE EXISTS (SELECT FROM temps WHERE freezer = id AND temp > -15)", "{site=north}"},
		"listed":    {"SELECT DISTINCT site FROM freezers WHERE id IN (SELECT freezer FROM temps WHERE temp > -15)", "{site=north}"},
		"computed":  {"SELECT 'row ' || (freezer + 1) / 2 AS place FROM temps WHERE temp > -15", "{place=row 1}"},
		"chosen":    {"SELECT max(temp) FROM temps WHERE freezer IN (SELECT id FROM freezers WHERE site = 'north') HAVING max(temp) > -15", "{}"},
		"partnered": {"SELECT a.freezer FROM temps a JOIN temps b ON a.freezer = b.freezer - 1 WHERE a.temp > b.temp + 5", "{freezer=1}"},
		"sets":      {"SELECT max(temp) FROM temps WHERE freezer < 3 GROUP BY GROUPING SETS ((), ()) HAVING max(temp) > -15", "{}"},
		"united":    {"SELECT site FROM temps JOIN freezers ON id = freezer WHERE temp > -15 UNION SELECT site FROM temps JOIN freezers ON id = freezer WHERE temp < -50", "{site=north}"},
	}
	inSimulatedTime(t, bySite, func(s *simulated) {
		s.report(10*time.Second, "-10, -20, -20, -20")
		for name, c := range alerts {
			s.query("CREATE ALERT " + name + " AS " + c.query + " WITH HISTORY '15s'")
		}
		time.Sleep(10 * time.Second)
		s.report(10*time.Second, "-20")
		for name, c := range alerts {
			s.want(name, "firing "+c.labels)
		}
		s.report(10*time.Second, "-20, -20")
		for name, c := range alerts {
			s.want(name, "firing "+c.labels+", resolved "+c.labels)
		}
	})
}

// Such a condition does not choose the channels, so the one that fired must still report.
func TestConditionThatSelectsNoChannelResolvesNothing(t *testing.T) {
	alerts := map[string]string{
		"lefty":   "SELECT max(temp) FROM temps LEFT JOIN freezers ON id = freezer AND freezer > 2 HAVING max(temp) > -15",
		"negated": "SELECT max(temp) FROM temps WHERE NOT EXISTS (SELECT FROM sites WHERE freezer = 4) HAVING max(temp) > -15",
		"emptied": "SELECT max(temp) FROM temps JOIN freezers ON id = freezer HAVING max(temp) > -15",
		"failing": "SELECT max(temp) FROM temps JOIN freezers ON id = 1 / (2 - freezer) WHERE temp > -15 HAVING max(temp) > -15",
	}
	inSimulatedTime(t, bySite, func(s *simulated) {
		s.report(10*time.Second, "-10")
		for name, query := range alerts {
			s.query("CREATE ALERT " + name + " AS " + query + " WITH HISTORY '15s'")
		}
		const pairs = "SELECT a.freezer FROM temps a JOIN temps b ON b.freezer = a.freezer - 1 "
		s.query("CREATE ALERT paired AS " + pairs + "LEFT JOIN sites ON a.freezer = b.freezer WHERE b.temp > -15 WITH HISTORY '15s'")
		s.report(30*time.Second, "NULL, -20, -20, -20")
		s.want("paired", "firing {freezer=2}")
		s.do("DELETE FROM freezers")
		for name := range alerts {
			s.want(name, "firing {}")
		}
	})
}
