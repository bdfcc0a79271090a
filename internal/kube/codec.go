package kube

import (
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// newDynamic returns client-go's dynamic client with a decoder that parses an
// object once. Its own scans each several times, which was a fifth of the operator's CPU.
func newDynamic(config *rest.Config, httpClient *http.Client) (dynamic.Interface, error) {
	config = dynamic.ConfigFor(config)
	mediaTypes := slices.Clone(config.NegotiatedSerializer.SupportedMediaTypes())
	for i, info := range mediaTypes {
		if info.MediaType == runtime.ContentTypeJSON {
			stream := *info.StreamSerializer
			stream.Serializer = onePass{stream.Serializer}
			mediaTypes[i].Serializer, mediaTypes[i].StreamSerializer = onePass{info.Serializer}, &stream
		}
	}
	config.NegotiatedSerializer = withMediaTypes{config.NegotiatedSerializer, mediaTypes}
	client, err := rest.UnversionedRESTClientForConfigAndClient(config, httpClient)
	return dynamic.New(client), err
}

type withMediaTypes struct {
	runtime.NegotiatedSerializer
	mediaTypes []runtime.SerializerInfo
}

func (s withMediaTypes) SupportedMediaTypes() []runtime.SerializerInfo { return s.mediaTypes }

// onePass decodes watch events and ordinary objects. It leaves the rest, errors included, to the serializer that it wraps.
type onePass struct{ runtime.Serializer }

func (s onePass) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	switch target := into.(type) {
	case *metav1.WatchEvent:
		if json.Unmarshal(data, target) == nil {
			return target, new(metav1.SchemeGroupVersion.WithKind(metav1.WatchEventKind)), nil
		}
	case *unstructured.Unstructured:
		if obj := decodeObject(data); obj != nil {
			*target = *obj
			return target, new(obj.GroupVersionKind()), nil
		}
	case nil:
		if obj := decodeObject(data); obj != nil {
			return obj, new(obj.GroupVersionKind()), nil
		}
	}
	return s.Serializer.Decode(data, defaults, into)
}

// decodeObject returns nil for anything but a named object.
func decodeObject(data []byte) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	if json.Unmarshal(data, &obj.Object) != nil || obj.GetKind() == "" || obj.GetName() == "" {
		return nil
	}
	return obj
}
