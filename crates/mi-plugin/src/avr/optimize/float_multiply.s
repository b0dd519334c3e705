; r25..r22 * r21..r18 => r25..r22.
; Biased exponents from 64 to 190 can give neither a subnormal number nor, before rounding, an overflow.
	movw r26, r24
	lsl r26
	rol r27
	movw r30, r20
	lsl r30
	rol r31
	subi r27, 64
	cpi r27, 127
	brsh 9f
	subi r31, 64
	cpi r31, 127
	brlo 1f
9:	jmp __mulsf3
1:	eor r25, r21
	bst r25, 7
	clr r25
	mov r21, r27
	add r21, r31
	ori r24, 0x80
	ori r20, 0x80
; The product's bytes, from the lowest, go to r30, r31, r26, r22, r23 and r24. r25 is zero.
	mul r22, r18
	movw r30, r0
	mul r23, r19
	movw r26, r0
	mul r22, r19
	add r31, r0
	adc r26, r1
	adc r27, r25
	mul r23, r18
	add r31, r0
	adc r26, r1
	adc r27, r25
	or r30, r31
	mul r22, r20
	mov r22, r27
	clr r31
	add r26, r0
	adc r22, r1
	adc r31, r25
	mul r24, r18
	add r26, r0
	adc r22, r1
	adc r31, r25
	mul r23, r20
	mov r23, r31
	clr r18
	add r22, r0
	adc r23, r1
	adc r18, r25
	mul r24, r19
	add r22, r0
	adc r23, r1
	adc r18, r25
	mul r24, r20
	mov r24, r18
	add r23, r0
	adc r24, r1
	brmi 1f
	lsl r26
	rol r22
	rol r23
	rol r24
	dec r21
1:	clr r1
	subi r21, -2
	lsl r24
	mov r25, r21
	lsr r25
	ror r24
	bld r25, 7
; Half way goes to the even neighbour.
	lsl r26
	brcc 2f
	or r26, r30
	brne 1f
	sbrs r22, 0
	ret
1:	subi r22, -1
	sbci r23, -1
	sbci r24, -1
	sbci r25, -1
2:	ret
