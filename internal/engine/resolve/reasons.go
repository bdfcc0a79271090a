package resolve

import (
	"errors"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/signature"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/netguard"
	"github.com/refit-operator/refit/pkg/render"
	"github.com/refit-operator/refit/pkg/upgrade"
)

var stallReasons = []struct {
	cause  error
	reason string
}{
	{render.ErrLimit, v1alpha1.ReasonLimitExceeded},
	{render.ErrValues, v1alpha1.ReasonInvalidValues},
	{render.ErrTemplate, v1alpha1.ReasonRenderFailed},
	{render.ErrKubeVersion, v1alpha1.ReasonRenderFailed},
	{signature.ErrUnverified, v1alpha1.ReasonVerificationFailed},
	{netguard.ErrRefused, v1alpha1.ReasonSourceRefused},
	{source.ErrDenied, v1alpha1.ReasonSourceRefused},
	{source.ErrUnknownChart, v1alpha1.ReasonChartNotFound},
	{upgrade.ErrUnknownVersion, v1alpha1.ReasonVersionNotFound},
	{upgrade.ErrInvalidRange, v1alpha1.ReasonInvalidSpec},
}

// stallFor gives an error of a source or a rendering its condition reason. Without one, and without otherwise, it is transient.
func stallFor(err error, otherwise string) error {
	if err == nil || fault.ReasonOf(err) != "" || fault.IsWait(err) {
		return err
	}
	for _, known := range stallReasons {
		if errors.Is(err, known.cause) {
			return fault.Stalled(known.reason, "%w", err)
		}
	}
	if otherwise == "" {
		return err
	}
	return fault.Stalled(otherwise, "%w", err)
}
