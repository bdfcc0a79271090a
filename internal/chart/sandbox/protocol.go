package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/refit-operator/refit/pkg/render"
)

// Parent and worker take turns. The parent sends a job, and then answers each
// question of the worker until that sends a result or a failure. Both are the
// same binary, so the format has no version.

// request goes to the worker: a job, or the answer to its last question.
type request struct {
	Job          *job
	Archive      []byte
	Found        map[string]any
	LookupFailed bool
}

type job struct {
	Digest       string
	Release      render.Release
	Values       map[string]any
	Capabilities render.Capabilities
	Generated    render.Generated
	Options      render.Options
	CanLookup    bool
}

func newJob(chart *render.Chart, in render.Input) *job {
	return &job{
		Digest:       chart.Digest(),
		Release:      in.Release,
		Values:       in.Values,
		Capabilities: in.Capabilities,
		Generated:    in.Generated,
		Options:      in.Options,
		CanLookup:    in.Lookup != nil,
	}
}

// reply comes from the worker, with one field set.
type reply struct {
	NeedChart bool
	Lookup    *question
	Result    *render.Result
	Failure   *failure
}

type question struct{ APIVersion, Kind, Namespace, Name string }

var sentinels = []error{render.ErrValues, render.ErrTemplate, render.ErrKubeVersion, render.ErrLimit}

// failure is an error that still matches its sentinel after crossing the pipe.
type failure struct {
	Message  string
	Sentinel int // an index of sentinels, or -1
}

func newFailure(err error) *failure {
	return &failure{err.Error(), slices.IndexFunc(sentinels, func(sentinel error) bool { return errors.Is(err, sentinel) })}
}

func (f *failure) Error() string { return f.Message }

func (f *failure) Is(target error) bool { return f.Sentinel >= 0 && target == sentinels[f.Sentinel] }

// decoding is CBOR because templates tell 1 from 1.0, and JSON does not.
var decoding = func() cbor.DecMode {
	mode, err := cbor.DecOptions{
		DefaultMapType:   reflect.TypeFor[map[string]any](),
		IntDec:           cbor.IntDecConvertSignedOrFail,
		UTF8:             cbor.UTF8DecodeInvalid,
		MaxNestedLevels:  math.MaxUint16,
		MaxArrayElements: math.MaxInt32,
		MaxMapPairs:      math.MaxInt32,
	}.DecMode()
	if err != nil {
		panic(err)
	}
	return mode
}()

// maxMessageBytes is above any result that fits in a worker, so only unexpected output
// on the pipe reaches it.
const maxMessageBytes = 1 << 30

// pipe carries messages, each after its length.
type pipe struct {
	in  io.Reader
	out io.Writer
}

func (p pipe) send(message any) error {
	data, err := cbor.Marshal(message)
	if err != nil {
		return err
	}
	if err := binary.Write(p.out, binary.BigEndian, uint64(len(data))); err != nil {
		return err
	}
	_, err = p.out.Write(data)
	return err
}

func (p pipe) receive(message any) error {
	var size uint64
	if err := binary.Read(p.in, binary.BigEndian, &size); err != nil {
		return err
	}
	if size > maxMessageBytes {
		return fmt.Errorf("a message of %d bytes is too large", size)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(p.in, data); err != nil {
		return err
	}
	return decoding.Unmarshal(data, message)
}
