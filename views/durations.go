package views

import (
	"encoding/json"
	"math"
	"time"
)

// Durations says where a run's time went, to the millisecond. Its JSON form is in seconds.
type Durations struct {
	// Total runs from the start of the first step to the end of the last, and so includes the wait for approval.
	Total time.Duration
	// Init, Plan and Apply each add up all the tries of that step.
	Init, Plan, Apply time.Duration
}

type durationsJSON struct {
	Total float64 `json:"total"`
	Init  float64 `json:"init,omitempty"`
	Plan  float64 `json:"plan,omitempty"`
	Apply float64 `json:"apply,omitempty"`
}

// MarshalJSON writes seconds.
func (d Durations) MarshalJSON() ([]byte, error) {
	return json.Marshal(durationsJSON{toSeconds(d.Total), toSeconds(d.Init), toSeconds(d.Plan), toSeconds(d.Apply)})
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (d *Durations) UnmarshalJSON(data []byte) error {
	var in durationsJSON
	err := json.Unmarshal(data, &in)
	*d = Durations{fromSeconds(in.Total), fromSeconds(in.Init), fromSeconds(in.Plan), fromSeconds(in.Apply)}
	return err
}

func toSeconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

func fromSeconds(seconds float64) time.Duration {
	return time.Duration(math.Round(seconds*1000)) * time.Millisecond
}
