package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// setFromEnvironment gives each flag that is not on the command line the value
// of REFIT_<FLAG>, as OLM lets an administrator set variables but no arguments.
func setFromEnvironment(set *pflag.FlagSet) (err error) {
	set.VisitAll(func(flag *pflag.Flag) {
		variable := "REFIT_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value, found := os.LookupEnv(variable); found && !flag.Changed {
			if invalid := set.Set(flag.Name, value); invalid != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", variable, invalid))
			}
		}
	})
	return err
}
