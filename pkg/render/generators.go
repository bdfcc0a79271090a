package render

import (
	"encoding/json"
	"reflect"
	"time"

	"github.com/Masterminds/sprig/v3"
)

// generators holds the template functions that return something new each time.
var generators = func() map[string]reflect.Value {
	all := sprig.TxtFuncMap()
	chosen := map[string]reflect.Value{}
	for _, name := range []string{
		"randAlpha", "randAlphaNum", "randAscii", "randNumeric", "randBytes", "randInt", "uuidv4", "shuffle",
		"genPrivateKey", "genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey",
		"genSignedCert", "genSignedCertWithKey", "htpasswd", "bcrypt", "encryptAES", "now",
	} {
		chosen[name] = reflect.ValueOf(all[name])
	}
	return chosen
}()

// encodeValue stores a string as it is, and a number, time or certificate as JSON.
func encodeValue(value reflect.Value) string {
	if value.Kind() == reflect.String {
		return value.String()
	}
	data, _ := json.Marshal(value.Interface()) // cannot fail for those types
	return string(data)
}

func decodeValue(text string, as reflect.Type) (_ reflect.Value, ok bool) {
	if as.Kind() == reflect.String {
		return reflect.ValueOf(text), true
	}
	value := reflect.New(as)
	if json.Unmarshal([]byte(text), value.Interface()) != nil {
		return reflect.Value{}, false
	}
	if moment, isTime := value.Interface().(*time.Time); isTime {
		*moment = moment.UTC() // the same text on every machine
	}
	return value.Elem(), true
}
