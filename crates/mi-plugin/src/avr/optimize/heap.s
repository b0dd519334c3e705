; A chunk is its size in two bytes, and then its data. Every pointer here is to the data.
; Free chunks form a list in the order of their addresses, linked through their first two bytes.
; `__mi_heap` has the head of that list, and then the number of bytes that all chunks take.

; Steps Z to the next free chunk, or to the first. X is left at the high byte of the link to it.
; Sets the zero flag at the end of the list. Otherwise r19:r18 is the chunk's size.
.Lmi_next:
	movw r26, r30
	ld r30, X+
	ld r31, X
	sbiw r30, 0
	breq 1f
.Lmi_size:
	ld r19, -Z
	ld r18, -Z
	adiw r30, 2
1:	ret

; Takes the chunk that `next` has found off the list. X is left at the link.
.Lmi_unlink:
	ldd r0, Z+1
	st X, r0
	ld r0, Z
	st -X, r0
	ret

; r19:r18 = where the data of a chunk after the last would start.
.Lmi_top:
	lds r18, __mi_heap+2
	lds r19, __mi_heap+3
	subi r18, lo8(-(__heap_start+2))
	sbci r19, hi8(-(__heap_start+2))
	ret

	.type __mi_free,@function
__mi_free:
	sbiw r24, 0
	breq 4f
	movw r30, r24
	rcall .Lmi_size
	movw r22, r30
	add r22, r18
	adc r23, r19
	subi r22, -2
	sbci r23, -1
; The free space runs from the chunk at r25:r24 to the one at r23:r22. Its neighbours join it.
	ldi r30, lo8(__mi_heap)
	ldi r31, hi8(__mi_heap)
1:	rcall .Lmi_next
	breq 3f
	add r18, r30
	adc r19, r31
	subi r18, -2
	sbci r19, -1
	cp r22, r30
	cpc r23, r31
	brlo 3f
	breq 2f
	cp r18, r24
	cpc r19, r25
	brne 1b
	movw r24, r30
	movw r18, r22
2:	movw r22, r18
	rcall .Lmi_unlink
	movw r30, r26
	rjmp 1b
3:	rcall .Lmi_top
	cp r18, r22
	cpc r19, r23
	movw r18, r24
	breq .Lmi_set_top
	st X, r25
	st -X, r24
	sbiw r24, 2
	movw r26, r24
	adiw r24, 4
	sub r22, r24
	sbc r23, r25
	st X+, r22
	st X+, r23
	st X+, r30
	st X, r31
4:	ret
.Lmi_set_top:
	subi r18, lo8(__heap_start+2)
	sbci r19, hi8(__heap_start+2)
	sts __mi_heap+2, r18
	sts __mi_heap+3, r19
	ret
	.size __mi_free, .-__mi_free

	.type __mi_malloc,@function
__mi_malloc:
	rcall .Lmi_round
; r21:r20 is the least that a free chunk has to spare, and r23:r22 the link to that chunk.
	ldi r21, 0xff
	ldi r30, lo8(__mi_heap)
	ldi r31, hi8(__mi_heap)
1:	rcall .Lmi_next
	breq 2f
	sub r18, r24
	sbc r19, r25
	brlo 1b
	cp r18, r20
	cpc r19, r21
	brsh 1b
	movw r20, r18
	movw r22, r26
	rjmp 1b
2:	cpi r21, 0xff
	breq 4f
	movw r30, r22
	sbiw r30, 1
	rcall .Lmi_next
	cpi r20, 4
	cpc r21, r1
	brsh 3f
	rcall .Lmi_unlink
	movw r24, r30
	ret
; The upper end of the chunk is given away, and the rest stays on the list.
3:	subi r20, 2
	sbc r21, r1
	st -Z, r21
	st -Z, r20
	add r30, r20
	adc r31, r21
	adiw r30, 4
	rjmp .Lmi_give
4:	rcall .Lmi_top
	movw r30, r18
; Makes the chunk at Z the last, with r25:r24 bytes, if that leaves the stack its margin.
.Lmi_extend:
	movw r18, r30
	add r18, r24
	adc r19, r25
	brcs 5f
	in r26, 0x3d
	in r27, 0x3e
	sbiw r26, 32
	cp r26, r18
	cpc r27, r19
	brlo 5f
	subi r18, -2
	sbci r19, -1
	rcall .Lmi_set_top
.Lmi_give:
	movw r26, r30
	st -X, r25
	st -X, r24
	movw r24, r30
	ret
5:	clr r24
	clr r25
	ret
; A chunk must have room for its link.
.Lmi_round:
	cpi r24, 2
	cpc r25, r1
	brsh 1f
	ldi r24, 2
1:	ret
	.size __mi_malloc, .-__mi_malloc
