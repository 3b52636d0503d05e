package anthropic

import (
	"fmt"
	"strings"
	"testing"
)

func TestAFlattenedSchemaDoesNotSwell(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	definitions := fmt.Sprintf(`{"a":{"properties":{"p":{"const":"a%s"}}},"b":{"properties":{"p":{"const":"b%[1]s"}}}}`,
		long)
	references := strings.Repeat(`{"$ref":"#/$defs/a"},{"$ref":"#/$defs/b"},`, 50)
	schema := fmt.Sprintf(`{"anyOf":[%s{}],"$defs":%s}`, references, definitions)
	flat, changed := flattenRoot([]byte(schema))
	if !changed || len(flat) > 3*len(schema) {
		t.Errorf("%d bytes became %d", len(schema), len(flat))
	}
}
