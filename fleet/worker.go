package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
)

// WorkerOptions configures a [Worker]. The zero value serves a single machine.
type WorkerOptions struct {
	// WorkDir holds the machine's identity, journals and checkouts. It must outlive
	// the process, and no other machine may have it or a copy of it. Workers that
	// share it are each other's successors. Empty means tfrun-fleet in the user's
	// cache folder.
	WorkDir string
	// Store carries saved plans between workers. The host closes it. Nil means the
	// default folder of [OpenStore].
	Store *blob.Bucket
	// Secret returns a secret that [Root.Secrets] names. Its text is read as -var
	// would be. An error is retried unless it is a *diags.Error, and its text is
	// stored in the history.
	Secret func(ctx context.Context, name string) (string, error)
	// Configure may change the host of each command, such as its Env, View or
	// Broker. Dir, Workspace and RunsDir are the fleet's. It is called from many
	// goroutines.
	Configure func(root Root, host *command.Host)
}

// Worker does a fleet's work on one machine.
type Worker struct {
	options   WorkerOptions
	client    client.Client
	machine   machine
	successor worker.Worker
	ownsStore bool
}

// machine identifies a WorkDir.
type machine struct {
	ID string `json:"id"`
	// Name is for people.
	Name string `json:"name"`
}

// queue is polled by the machine's workers alone.
func (m machine) queue() string { return "tfrun-machine-" + m.ID }

// Register adds the workflows and activities to a host's worker, before it starts.
// That worker's MaxConcurrentActivityExecutionSize caps the engines that the process
// starts, and its MaxHeartbeatThrottleInterval is how long a cancel may take to arrive.
//
// Register also starts polling a queue of the machine's own, for the applies that
// an earlier worker left running. Close ends that.
func Register(host worker.Registry, c client.Client, options WorkerOptions) (w *Worker, err error) {
	if options.WorkDir == "" {
		options.WorkDir, err = defaultDir()
		if err != nil {
			return nil, err
		}
	}
	// The folder's name is the version of its layout.
	options.WorkDir, err = filepath.Abs(filepath.Join(options.WorkDir, "v1"))
	if err != nil {
		return nil, err
	}
	w = &Worker{options: options, client: c, ownsStore: options.Store == nil}
	w.machine, err = identify(options.WorkDir)
	if err != nil {
		return nil, fmt.Errorf("preparing the work folder: %w", err)
	}
	if w.ownsStore {
		w.options.Store, err = OpenStore(context.Background(), "")
		if err != nil {
			return nil, err
		}
	}
	// Attaching starts no engine, so it has no cap that could make a live machine look gone.
	w.successor = worker.New(c, w.machine.queue(), worker.Options{
		DisableWorkflowWorker: true, MaxHeartbeatThrottleInterval: 2 * time.Second, WorkerStopTimeout: 5 * time.Second,
	})
	w.successor.RegisterActivityWithOptions(w.attach, activity.RegisterOptions{Name: attachActivity})
	if err := w.successor.Start(); err != nil {
		return nil, errors.Join(err, w.Close())
	}

	registerWorkflows(host)
	host.RegisterActivityWithOptions(w.plan, activity.RegisterOptions{Name: planActivity})
	host.RegisterActivityWithOptions(w.apply, activity.RegisterOptions{Name: applyActivity})
	host.RegisterActivityWithOptions(w.discard, activity.RegisterOptions{Name: discardActivity})
	host.RegisterActivityWithOptions(w.vacant, activity.RegisterOptions{Name: vacantActivity})
	return w, nil
}

func registerWorkflows(host interface {
	RegisterWorkflowWithOptions(any, workflow.RegisterOptions)
}) {
	host.RegisterWorkflowWithOptions(rollout, workflow.RegisterOptions{Name: RolloutWorkflow})
	host.RegisterWorkflowWithOptions(runRoot, workflow.RegisterOptions{Name: rootWorkflow})
}

// Machine is the name by which a [Status] refers to this machine.
func (w *Worker) Machine() string { return w.machine.Name }

// Close is called after the host's worker has stopped. Applies that are running
// carry on, for a successor to attach to.
func (w *Worker) Close() error {
	w.successor.Stop()
	if w.ownsStore {
		return w.options.Store.Close()
	}
	return nil
}

func defaultDir() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "tfrun-fleet"), err
}

// identify keeps the identity beside the journals, so that it is lost when they are.
func identify(dir string) (machine, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return machine{}, err
	}
	path := filepath.Join(dir, "machine")
	lock := flock.New(path + ".lock")
	defer lock.Close()
	if err := lock.Lock(); err != nil {
		return machine{}, err
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(rand.Text())
		err = atomicwriter.WriteFile(path, text, 0o600)
	}
	id := shortHash(strings.TrimSpace(string(text)))
	hostname, _ := os.Hostname() // the id alone is name enough
	return machine{ID: id, Name: hostname + "/" + id[:6]}, err
}

// vacant fails while a workflow with the id is open.
func (w *Worker) vacant(ctx context.Context, workflowID string) error {
	described, err := w.client.DescribeWorkflow(ctx, workflowID, "")
	if errors.As(err, new(*serviceerror.NotFound)) {
		return nil
	}
	if err == nil && described.Status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING {
		return temporal.NewApplicationErrorWithOptions("another run of this state is open", string(diags.KindStateLocked),
			temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign})
	}
	return err
}

// discard deletes by prefix, to find the plans of attempts that never reported.
func (w *Worker) discard(ctx context.Context) error {
	objects := w.options.Store.List(&blob.ListOptions{Prefix: planPrefix(activity.GetInfo(ctx).WorkflowExecution.RunID)})
	all, listErr := objects.All(ctx)
	for object := range all {
		if err := w.options.Store.Delete(ctx, object.Key); err != nil && gcerrors.Code(err) != gcerrors.NotFound {
			return err
		}
	}
	return listErr()
}
