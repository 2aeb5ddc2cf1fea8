#include "sampler/walk.h"

#include "model/id_map.h"

#include <stdlib.h>

enum { MAX_INTERPRETERS = 16, MAX_WALKS = 4, THREAD_BYTES = 256 };

/* 3.10's frames are objects, far apart. Later ones lie side by side. */
enum { SCATTERED_BLOCK_BYTES = 256 };

static uint64_t word_at(const uint64_t *words, uint16_t offset)
{
    return offset < THREAD_BYTES ? words[offset / sizeof *words] : 0;
}

size_t python_list_threads(const python_runtime *runtime, remote_process *from,
                           python_thread out[WALK_MAX_THREADS])
{
    const python_layout *layout = &runtime->layout;
    size_t count = 0;
    uint64_t interpreter = remote_word(from, runtime->address + layout->runtime_interpreters);
    for (int i = 0; i < MAX_INTERPRETERS && interpreter != 0; i++) {
        uint64_t gil = layout->runtime_gil != 0
                           ? runtime->address + layout->runtime_gil
                           : remote_word(from, interpreter + layout->interpreter_gil);
        uint64_t state = remote_word(from, interpreter + layout->interpreter_threads);
        uint64_t words[THREAD_BYTES / sizeof(uint64_t)];
        /* Past the limit the last place is used again, so that it ends up with the main thread. */
        for (size_t seen = 0; seen < 16 * (size_t)WALK_MAX_THREADS && state != 0 &&
                              remote_read(from, state, words, sizeof words);
             seen++) {
            count = MIN_OF(count, WALK_MAX_THREADS - 1);
            out[count++] = (python_thread){
                state, word_at(words, layout->thread_pthread), gil,
                layout->thread_id == 0 ? 0 : (int)(word_at(words, layout->thread_id) & INT32_MAX)};
            state = word_at(words, layout->thread_next);
        }
        interpreter = remote_word(from, interpreter + layout->interpreter_next);
    }
    return count;
}

static raw_frame read_frame(remote_view *view, const python_layout *layout, uint64_t address)
{
    /* From 3.14 the lowest bit says how the reference is counted. */
    raw_frame frame = {address, view_word(view, address + layout->frame_code) & ~UINT64_C(1)};
    int64_t offset =
        layout->code_bytecode == 0
            ? 2 * (int64_t)(int32_t)view_number(view, address + layout->frame_instruction, 4)
            : (int64_t)(view_word(view, address + layout->frame_instruction) - frame.code -
                        layout->code_bytecode);
    /* A frame that has not begun points before its first instruction. */
    frame.offset = offset == -2 ? 0 : (uint64_t)offset;
    return frame;
}

static void reverse(raw_stack *stack)
{
    for (size_t i = 0; i < stack->count / 2; i++) {
        raw_frame outer = stack->items[stack->count - 1 - i];
        stack->items[stack->count - 1 - i] = stack->items[i];
        stack->items[i] = outer;
    }
}

static bool walk(walker *self, const python_layout *layout, remote_process *from,
                 const python_thread *thread, view_plan *plan, raw_stack *out)
{
    remote_view *view = &self->view;
    view_open(view, from, layout->code_bytecode == 0 ? SCATTERED_BLOCK_BYTES : VIEW_MAX_BLOCK_BYTES,
              plan);
    self->gil_holder = view_word(view, thread->gil + GIL_HOLDER);
    self->is_gil_locked = view_number(view, thread->gil + GIL_LOCKED, 4) == 1;
    bool is_sound = view_word(view, thread->state + layout->thread_pthread) == thread->pthread;
    uint64_t frame = view_word(view, thread->state + layout->thread_frame);
    if (layout->minor == 11 || layout->minor == 12) {
        frame = view_word(view, frame + layout->cframe_top);
    }
    out->count = 0;
    for (size_t depth = 0; is_sound && frame != 0 && depth < WALK_MAX_DEPTH; depth++) {
        if (layout->frame_owner == 0 ||
            view_number(view, frame + layout->frame_owner, 1) < FIRST_C_FRAME_OWNER) {
            is_sound = array_push(out, read_frame(view, layout, frame));
        }
        frame = view_word(view, frame + layout->frame_caller);
    }
    view_close(view, plan);
    reverse(out);
    return is_sound && !view->has_failed;
}

static bool is_same_call(const raw_frame *left, const raw_frame *right)
{
    return left->address == right->address && left->code == right->code;
}

size_t raw_stacks_agree(const raw_stack *left, const raw_stack *right)
{
    size_t depth = 0;
    while (depth < MIN_OF(left->count, right->count) &&
           is_same_call(&left->items[depth], &right->items[depth]) &&
           left->items[depth].offset == right->items[depth].offset) {
        depth++;
    }
    return depth;
}

uint64_t raw_stack_key(const raw_stack *self)
{
    uint64_t key = 0;
    for (size_t i = 0; i < self->count; i++) {
        key = id_mix(id_mix(key, self->items[i].code), self->items[i].offset);
    }
    return key;
}

bool walker_read_stack(walker *self, const python_runtime *runtime, remote_process *from,
                       const python_thread *thread, view_plan *plan)
{
    return self->has_stack = walk(self, &runtime->layout, from, thread, plan, &self->stack);
}

bool walker_confirm_stack(walker *self, const python_runtime *runtime, remote_process *from,
                          const python_thread *thread, view_plan *plan, const raw_stack *known)
{
    raw_stack *first = &self->stack;
    for (int walks = 1; walks < MAX_WALKS; walks++) {
        if (!self->has_stack) {
            (void)walker_read_stack(self, runtime, from, thread, plan);
        } else if (first->count == known->count && raw_stacks_agree(first, known) == known->count) {
            return true;
        } else if (walk(self, &runtime->layout, from, thread, plan, &self->second)) {
            size_t depth = raw_stacks_agree(first, &self->second);
            /* A function that has moved on to another line was running all the same. */
            depth += depth < MIN_OF(first->count, self->second.count) &&
                     is_same_call(&first->items[depth], &self->second.items[depth]);
            self->has_stack = depth > 0 || first->count == 0;
            first->count = depth;
            if (self->has_stack) {
                return true;
            }
        }
    }
    return false;
}

void walker_release(walker *self)
{
    free(self->stack.items);
    free(self->second.items);
    self->stack = self->second = (raw_stack){0};
}
