// Package pgstore is a [store.Store] on PostgreSQL. It keeps one table, tfrun_records, and one function,
// which it creates when they are first needed, in the first schema of the connection's search_path.
package pgstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tfrun-sdk/tfrun/store"
)

const driver = "postgres"

func init() {
	store.Register(driver, func(address string) (store.Store, error) { return Open(address) })
}

// A write is one statement, so a client that is paused holds no lock. Each statement
// within the function sees what was committed before it, and so all that its locks have waited for.
const schema = `
SELECT pg_advisory_xact_lock(hashtextextended('tfrun_records', 0));
CREATE TABLE IF NOT EXISTS tfrun_records (
	key text COLLATE "C" PRIMARY KEY, value bytea NOT NULL, stamp text NOT NULL, written timestamptz NOT NULL
);
CREATE OR REPLACE FUNCTION tfrun_write_v1(
	expected_keys text[], expected_stamps text[], froms text[], tos text[], keys text[], contents bytea[], stamps text[]
) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
	IF current_setting('transaction_isolation') <> 'read committed' THEN
		RAISE 'tfrun needs default_transaction_isolation to be read committed';
	END IF;
	FOR i IN 1 .. coalesce(cardinality(expected_keys), 0) LOOP
		PERFORM pg_advisory_xact_lock(hashtextextended(expected_keys[i], 0));
		IF coalesce((SELECT stamp FROM tfrun_records WHERE key = expected_keys[i]), '') <> expected_stamps[i] THEN
			RETURN false;
		END IF;
	END LOOP;
	FOR i IN 1 .. coalesce(cardinality(froms), 0) LOOP
		DELETE FROM tfrun_records WHERE key >= froms[i] AND key < tos[i];
	END LOOP;
	INSERT INTO tfrun_records SELECT k, coalesce(c, ''), s, clock_timestamp() FROM unnest(keys, contents, stamps) AS put(k, c, s)
	ON CONFLICT (key) DO UPDATE SET value = excluded.value, stamp = excluded.stamp, written = excluded.written;
	RETURN true;
END $$`

// Store is a pool of connections to one database.
type Store struct {
	pool    *pgxpool.Pool
	address string
}

// Open takes a connection string in either of libpq's forms, which may also set pool_max_conns. It connects when it is first used.
func Open(address string) (*Store, error) {
	pool, err := pgxpool.New(context.Background(), address)
	if err != nil {
		return nil, err
	}
	return &Store{pool, address}, nil
}

// Close closes the connections.
func (s *Store) Close() { s.pool.Close() }

// Format prints no password.
func (s *Store) Format(f fmt.State, _ rune) { fmt.Fprint(f, "a store on PostgreSQL") }

// Address implements [store.Store].
func (s *Store) Address() (string, string) { return driver, s.address }

// Read implements [store.Store].
func (s *Store) Read(ctx context.Context, keys store.Range) (records []store.Record, err error) {
	const query = `SELECT key, value, stamp, extract(epoch FROM clock_timestamp() - written)::float8 FROM tfrun_records WHERE key >= $1 AND key < $2 ORDER BY key`
	err = s.withSchema(ctx, func() error {
		rows, _ := s.pool.Query(ctx, query, keys.From, keys.To) // the rows have its error
		records, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (r store.Record, err error) {
			var seconds float64
			err = row.Scan(&r.Key, &r.Value, &r.Stamp, &seconds)
			r.Age = time.Duration(seconds * float64(time.Second))
			return r, err
		})
		return err
	})
	return records, err
}

// Write implements [store.Store].
func (s *Store) Write(ctx context.Context, change store.Change) error {
	var expectedStamps, froms, tos, keys, stamps []string
	var values [][]byte
	expectedKeys := slices.Sorted(maps.Keys(change.Expect)) // so that no two writes wait for each other
	for _, key := range expectedKeys {
		expectedStamps = append(expectedStamps, change.Expect[key])
	}
	for _, removed := range change.Remove {
		froms = append(froms, removed.From)
		tos = append(tos, removed.To)
	}
	for _, record := range change.Put {
		keys = append(keys, record.Key)
		values = append(values, record.Value)
		stamps = append(stamps, record.Stamp)
	}
	var written bool
	err := s.withSchema(ctx, func() error {
		return s.pool.QueryRow(ctx, `SELECT tfrun_write_v1($1, $2, $3, $4, $5, $6, $7)`, expectedKeys, expectedStamps, froms, tos, keys, values, stamps).Scan(&written)
	})
	if err == nil && !written {
		return store.ErrConflict
	}
	return err
}

// withSchema creates the table and the function if the query lacks them, and then makes it again.
func (s *Store) withSchema(ctx context.Context, query func() error) error {
	const noSuchTable, noSuchFunction = "42P01", "42883"
	err := query()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != noSuchTable && refusal.Code != noSuchFunction {
		return err
	}
	if _, err := s.pool.Exec(ctx, schema); err != nil {
		return err
	}
	return query()
}
