package fleet

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"go.temporal.io/sdk/activity"
	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/gcerrors"
)

const diffSuffix = ".diff"

// OpenStore opens a store for saved plans: a folder by its path, or a bucket by a
// URL of gocloud.dev/blob, whose driver the host imports. Empty means
// tfrun-fleet/store in the user's cache folder.
func OpenStore(ctx context.Context, location string) (*blob.Bucket, error) {
	if strings.Contains(location, "://") {
		return blob.OpenBucket(ctx, location)
	}
	if location == "" {
		dir, err := defaultDir()
		if err != nil {
			return nil, err
		}
		location = filepath.Join(dir, "store")
	}
	return fileblob.OpenBucket(location, &fileblob.Options{CreateDir: true, DirFileMode: 0o700, NoTempDir: true, Metadata: fileblob.MetadataDontWrite})
}

// Diff returns the engine's rendering of a preview or of a plan that awaits approval, masked.
// Its text may hold anything, so escape it for wherever it goes.
func (p Plan) Diff(ctx context.Context, store *blob.Bucket) (string, error) {
	text, err := readChecked(ctx, store, p.Key+diffSuffix, p.DiffSHA256)
	return string(text), err
}

// planPrefix begins the key of everything that one run of a root stores.
func planPrefix(runID string) string { return "plans-v1/" + runID + "-" }

func hashOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// storePlan uses a key for each attempt, so that a late one overwrites nothing.
func storePlan(ctx context.Context, w *Worker, file []byte, diff string) (*Plan, error) {
	info := activity.GetInfo(ctx)
	key := fmt.Sprintf("%s%s-%d", planPrefix(info.WorkflowExecution.RunID), info.ActivityID, info.Attempt)
	plan := &Plan{Key: key, SHA256: hashOf(file)}
	plan.ID = shortHash(key, plan.SHA256)
	err := w.options.Store.WriteAll(ctx, key, file, nil)
	if err == nil && diff != "" {
		plan.DiffSHA256 = hashOf([]byte(diff))
		err = w.options.Store.WriteAll(ctx, key+diffSuffix, []byte(diff), nil)
	}
	return plan, err
}

func readChecked(ctx context.Context, store *blob.Bucket, key, hash string) ([]byte, error) {
	data, err := store.ReadAll(ctx, key)
	switch {
	case gcerrors.Code(err) == gcerrors.NotFound:
		return nil, refusal(nil, "The plan is not in the store", "There is no %s. Every worker, and whoever reads a diff, must use the same store.", key)
	case err != nil:
		return nil, err
	case hashOf(data) != hash:
		return nil, refusal(nil, "The stored plan has been altered", "%s does not have the hash that it was stored with, so it was not used.", key)
	}
	return data, nil
}
