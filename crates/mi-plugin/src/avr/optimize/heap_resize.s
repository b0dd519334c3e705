; Follows heap.s. Y is the chunk, r25:r24 the size that is asked for, and r21:r20 the size that it has.
	.type __mi_realloc,@function
__mi_realloc:
	movw r30, r24
	movw r24, r22
	sbiw r30, 0
	brne 1f
	rjmp __mi_malloc
1:	push r28
	push r29
	movw r28, r30
	rcall .Lmi_round
	rcall .Lmi_size
	movw r20, r18
	ldi r22, 4
	cp r18, r24
	cpc r19, r25
	brsh 6f
; r23:r22 is the chunk after it. T says that some free chunk is large enough.
	movw r22, r28
	subi r18, -2
	sbci r19, -1
	add r22, r18
	adc r23, r19
	clt
	ldi r30, lo8(__mi_heap)
	ldi r31, hi8(__mi_heap)
2:	rcall .Lmi_next
	breq 4f
	cp r18, r24
	cpc r19, r25
	brlo 3f
	set
3:	cp r30, r22
	cpc r31, r23
	brne 2b
	subi r18, -2
	sbci r19, -1
	add r18, r20
	adc r19, r21
	cp r18, r24
	cpc r19, r25
	brlo 2b
	rcall .Lmi_unlink
	ldi r22, 5
; The chunk has r19:r18 bytes. It keeps them all, unless at least r22 are to spare.
6:	movw r30, r28
	st -Z, r19
	st -Z, r18
	sub r18, r24
	sbc r19, r25
	cp r18, r22
	cpc r19, r1
	brlo 8f
	st Z+, r24
	st Z+, r25
	add r30, r24
	adc r31, r25
	subi r18, 2
	sbc r19, r1
	st Z+, r18
	st Z+, r19
	movw r24, r30
7:	rcall __mi_free
8:	movw r24, r28
9:	pop r29
	pop r28
	ret
4:	brts 5f
	rcall .Lmi_top
	cp r18, r22
	cpc r19, r23
	brne 5f
	movw r30, r28
	rcall .Lmi_extend
	rjmp 9b
; It moves.
5:	rcall __mi_malloc
	sbiw r24, 0
	breq 9b
	movw r30, r28
	movw r26, r24
	movw r28, r24
	rcall .Lmi_size
	movw r24, r30
1:	ld r0, Z+
	st X+, r0
	subi r18, 1
	sbc r19, r1
	brne 1b
	rjmp 7b
	.size __mi_realloc, .-__mi_realloc
