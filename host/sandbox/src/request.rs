//! Lays out columns for a guest, which gets their buffers in a single copy.

use arrow_array::cast::AsArray;
use arrow_array::types::ByteArrayType;
use arrow_array::{Array, GenericByteArray};
use arrow_buffer::{Buffer, OffsetBuffer};
use wasmill_abi::wire::encode_type;
use wasmill_types::function::Call;
use wasmill_types::row::Packed;
use wasmill_types::{SqlType, Value, column_of};

const _: () = assert!(cfg!(target_endian = "little"), "buffers cross as they are");

/// The buffers of a message to a guest.
#[derive(Clone, Default)]
pub(crate) struct Request<'a> {
    buffers: Vec<Buffer>,
    /// The bytes of an aggregate's states, which come last.
    states: Option<&'a [u8]>,
}

impl<'a> Request<'a> {
    /// What an instance is told once, but for its resources: its types, settings and constant arguments.
    pub fn binding(call: &Call, output: &SqlType) -> Self {
        let source = call.function.javascript().map(Value::String);
        // The interpreter takes the source and a NULL of the result's type first.
        let leading = source.iter().flat_map(|source| {
            [(&SqlType::String, Some(source)), (&call.returns, Some(&Value::Null))]
        });
        let own = call.params.iter().zip(call.constants.iter().map(Option::as_ref));
        let arguments = Vec::from_iter(leading.chain(own));

        let mut types = Vec::new();
        encode_type(output, &mut types);
        arguments.iter().for_each(|(ty, _)| encode_type(ty, &mut types));
        let settings = call.settings.iter().map(|s| s.clone().map_or(Value::Null, Value::String));

        let mut request = Self::default();
        request.push(types);
        request.push(Vec::from_iter(arguments.iter().map(|(_, it)| u8::from(it.is_some()))));
        request.column(&column_of(&SqlType::String, &settings.collect::<Vec<_>>()));
        for (ty, constant) in arguments {
            if let Some(value) = constant {
                request.column(&column_of(ty, [value]));
            }
        }
        request
    }

    pub fn push(&mut self, buffer: impl Into<Buffer>) {
        self.buffers.push(buffer.into());
    }

    /// Adds just the rows that `array` shows, though it may be a slice of larger buffers.
    pub fn column(&mut self, array: &dyn Array) {
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        self.push(nulls.map(|nulls| nulls.inner().sliced()).unwrap_or_default());
        if let Some(booleans) = array.as_boolean_opt() {
            self.push(Vec::from_iter(booleans.values().iter().map(u8::from)));
        } else if let Some(strings) = array.as_string_opt::<i32>() {
            self.byte_strings(strings);
        } else if let Some(bytes) = array.as_binary_opt::<i32>() {
            self.byte_strings(bytes);
        } else if let Some(lists) = array.as_list_opt::<i32>() {
            let (start, len) = self.offsets(lists.offsets());
            self.column(&lists.values().slice(start, len));
        } else if let Some(structs) = array.as_struct_opt() {
            structs.columns().iter().for_each(|field| self.column(field));
        } else {
            self.buffers.extend_from_slice(array.to_data().buffers());
        }
    }

    /// Ends the message with the states, as a BYTES column.
    pub fn states(&mut self, states: &'a Packed) {
        let (bytes, ends) = states.as_parts();
        let mut offsets = vec![0];
        offsets.extend(ends.iter().map(|&end| end as u32));
        self.push(Buffer::default());
        self.push(offsets);
        self.states = Some(bytes);
    }

    fn byte_strings(&mut self, array: &GenericByteArray<impl ByteArrayType<Offset = i32>>) {
        let (start, len) = self.offsets(array.offsets());
        self.push(array.values().slice_with_length(start, len));
    }

    /// Adds the offsets, counted from zero, and returns the start and length of what they cover.
    fn offsets(&mut self, offsets: &OffsetBuffer<i32>) -> (usize, usize) {
        let (first, last) = (offsets[0], offsets[offsets.len() - 1]);
        match first {
            0 => self.push(offsets.inner().inner().clone()),
            _ => self.push(Vec::from_iter(offsets.iter().map(|offset| offset - first))),
        }
        (first as usize, (last - first) as usize)
    }

    fn parts(&self) -> impl Iterator<Item = &[u8]> {
        self.buffers.iter().map(Buffer::as_slice).chain(self.states)
    }

    /// The length of the message.
    pub fn len(&self) -> usize {
        self.parts().map(|buffer| size_of::<u32>() + buffer.len()).sum()
    }

    /// Writes the message to `room`, which is as long as it.
    pub fn write(&self, mut room: &mut [u8]) {
        for buffer in self.parts() {
            for part in [&(buffer.len() as u32).to_le_bytes(), buffer] {
                let (head, rest) = room.split_at_mut(part.len());
                head.copy_from_slice(part);
                room = rest;
            }
        }
    }
}
