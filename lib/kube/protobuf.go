package kube

import (
	"bytes"
	"time"

	"github.com/juju/errors"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"

	"github.com/muster-charm/muster/lib/label"
)

// Nodes are listed as protobuf. Most of a Node is its list of images, which
// JSON takes seconds to pass over in a large cluster, and protobuf no time.
// The numbers are those of Kubernetes' generated.proto files.

const (
	typeProtobuf         = "application/vnd.kubernetes.protobuf"
	typeProtobufMetadata = typeProtobuf + ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
)

// protobufAnswer is a message, and the form in which to ask for it.
type protobufAnswer interface {
	protoadapt.MessageV1
	mediaType() string
}

// message makes a struct with protobuf tags a protoadapt.MessageV1.
type message struct{}

func (*message) Reset()         {}
func (*message) String() string { return "" }
func (*message) ProtoMessage()  {}

// unmarshalProtobuf reads an answer into a struct whose field 2 is the object.
func unmarshalProtobuf(answer []byte, into protoadapt.MessageV1) error {
	envelope, marked := bytes.CutPrefix(answer, []byte("k8s\x00"))
	if !marked {
		return errors.New("it is not protobuf")
	}
	return proto.UnmarshalOptions{DiscardUnknown: true, Merge: true}.Unmarshal(envelope, protoadapt.MessageV2Of(into))
}

type statusAnswer struct {
	message
	Status *status `protobuf:"bytes,2,opt,name=raw"`
}

type nodesAnswer struct {
	message
	Page *nodePage `protobuf:"bytes,2,req,name=raw"`
	form string
}

func (a *nodesAnswer) mediaType() string { return a.form }

type nodePage struct {
	Meta  *pageMeta   `protobuf:"bytes,1,req,name=metadata"`
	Items []*wireNode `protobuf:"bytes,2,rep,name=items"`
}

type pageMeta struct {
	Continue string `protobuf:"bytes,3,opt,name=continue,proto3"`
}

// wireNode has no spec and no status in a list of metadata.
type wireNode struct {
	Meta   *wireMeta   `protobuf:"bytes,1,req,name=metadata"`
	Spec   *wireSpec   `protobuf:"bytes,2,opt,name=spec"`
	Status *wireStatus `protobuf:"bytes,3,opt,name=status"`
}

type wireMeta struct {
	Name            string            `protobuf:"bytes,1,opt,name=name,proto3"`
	UID             string            `protobuf:"bytes,5,opt,name=uid,proto3"`
	ResourceVersion string            `protobuf:"bytes,6,opt,name=resourceVersion,proto3"`
	Labels          map[string]string `protobuf:"bytes,11,rep,name=labels" protobuf_key:"bytes,1,opt,name=key" protobuf_val:"bytes,2,opt,name=value"`
	Annotations     map[string]string `protobuf:"bytes,12,rep,name=annotations" protobuf_key:"bytes,1,opt,name=key" protobuf_val:"bytes,2,opt,name=value"`
}

type wireSpec struct {
	Taints []*wireTaint `protobuf:"bytes,5,rep,name=taints"`
}

type wireTaint struct {
	Key       string    `protobuf:"bytes,1,opt,name=key,proto3"`
	Value     string    `protobuf:"bytes,2,opt,name=value,proto3"`
	Effect    string    `protobuf:"bytes,3,opt,name=effect,proto3"`
	TimeAdded *wireTime `protobuf:"bytes,4,opt,name=timeAdded"`
}

type wireTime struct {
	Seconds int64 `protobuf:"varint,1,opt,name=seconds,proto3"`
}

type wireStatus struct {
	Conditions []*Condition `protobuf:"bytes,4,rep,name=conditions"`
}

func (w *wireNode) node() Node {
	node := Node{Meta: Meta{
		Name: w.Meta.Name, UID: w.Meta.UID, ResourceVersion: w.Meta.ResourceVersion,
		Labels: w.Meta.Labels, Annotations: w.Meta.Annotations,
	}}
	if w.Spec == nil || w.Status == nil {
		return node
	}
	for _, t := range w.Spec.Taints {
		taint := Taint{Taint: label.Taint{Key: t.Key, Value: t.Value, Effect: label.Effect(t.Effect)}}
		if t.TimeAdded != nil {
			taint.TimeAdded = time.Unix(t.TimeAdded.Seconds, 0).UTC().Format(time.RFC3339)
		}
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
	for _, condition := range w.Status.Conditions {
		node.Status.Conditions = append(node.Status.Conditions, *condition)
	}
	return node
}
